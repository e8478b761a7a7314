"""A job's verdict on each prebuilt release, with no clone and no build."""

from collections.abc import Callable, Sequence

from app.domain.evidence import Run
from app.domain.learning import SAMPLES_PER_END, compare_ends, compares_ends, learn
from app.domain.model import Value
from app.domain.releases import fixed_in, judge_releases, summarize
from app.domain.result import ReleaseVerdict
from app.domain.revisions import newest_matching, parse_revision, version_key
from app.domain.spec import JobSpec, Submission
from app.domain.verdicts import Criterion
from app.errors import InputError
from app.settings import load_settings
from culprit.terminal import say
from workers.execution.reproducer import Reproducer
from workers.resolution import needs_for
from workers.toolchains.host import Host
from workers.toolchains.releases import Releases
from workers.watch import Watch


class Survey(Value):
    releases: tuple[ReleaseVerdict, ...]
    failure: str | None
    summary: str
    fixed_in: str | None


def survey(job: Submission, asked: Sequence[str], *, sandboxed: bool) -> Survey:
    settings = load_settings()
    project = settings.operator.project(job.project)
    recipe = project.recipe or ("llvm" if job.project == "llvm" or not project.releases else "cmake")
    catalogue = Releases(project, needs_for(recipe, job, job.files), recipe == "llvm", settings.cache, say)
    named_good, named_bad = (_version(text) for text in (job.good, job.bad))
    offered = catalogue.versions(also=filter(None, [*map(_version, asked), named_good, named_bad]))
    if not offered:
        raise InputError("No prebuilt release has these tools; list toolchains under 'releases' in the configuration.")
    good, bad = (named and newest_matching(named, offered) for named in (named_good, named_bad))
    shown = [_pick(text, offered) for text in asked] or offered

    reproducer = Reproducer(
        job, job.files, Host.prepare(settings, say, sandboxed=sandboxed), settings.operator.limits, Watch()
    )
    runs: dict[str, list[Run]] = {}

    def sample(version: str, count: int = 1) -> list[Run]:
        while len(runs.setdefault(version, [])) < count:
            runs[version].append(reproducer.run(catalogue.toolchain(version)))
        return runs[version]

    for version in shown:
        sample(version)
    criterion, doubt = _from_ends(job, good, bad, sample) if bad else (_from_newest_failure(job, runs), None)
    verdicts = judge_releases({version: runs[version] for version in shown}, criterion)
    return Survey(
        releases=verdicts,
        failure=criterion.describe() or None,
        summary=doubt or summarize(verdicts),
        fixed_in=fixed_in(verdicts),
    )


def _from_ends(
    spec: JobSpec, good: str | None, bad: str, sample: Callable[..., list[Run]]
) -> tuple[Criterion, str | None]:
    """The criterion, and why it is a poor one if it is."""
    if not compares_ends(spec, sample(bad)) or not compares_ends(spec, sample(bad, SAMPLES_PER_END)):
        return learn(spec, sample(bad)), None
    if good is None:
        return learn(spec, sample(bad)), f"{bad} exits 0, so there is no failure to learn; give --good or --bad-output."
    compared = compare_ends(spec, sample(bad), sample(good, SAMPLES_PER_END))
    return (learn(spec, sample(bad)), compared) if isinstance(compared, str) else (compared, None)


def _from_newest_failure(spec: JobSpec, runs: dict[str, list[Run]]) -> Criterion:
    for version in sorted(runs, key=version_key, reverse=True):
        criterion = learn(spec, runs[version], claimed=False)
        if criterion.tally(runs[version]).bad:
            return criterion
    return learn(spec, [])


def _version(text: str | None) -> str | None:
    try:
        kind, value = parse_revision(text.removeprefix("llvmorg-")) if text else (None, None)
    except ValueError as error:
        raise InputError(f"{error}.") from None
    return value if kind == "release" else None


def _pick(text: str, offered: list[str]) -> str:
    wanted = _version(text)
    if version := wanted and newest_matching(wanted, offered):
        return version
    raise InputError(f"There is no prebuilt release {text} with these tools; choose from {', '.join(offered)}.")
