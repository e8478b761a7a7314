"""The first task of a job that goes on to a commit: its revisions, and its releases' places among them.

Bad input ends here, before any build.
"""

from contextlib import suppress
from typing import Literal, NamedTuple

from app.errors import InputError, MachineError
from app.model.history import End, Ends, ReleaseTag
from app.model.overrules import check_overrules
from app.model.revisions import version_key
from app.model.spec import JobSpec, Overrule
from app.queue.outcomes import Prepared
from workers.context import TaskContext
from workers.history.driver import clang_at
from workers.history.mirror import Mirror
from workers.history.revisions import is_settled, release_tags, resolve, tagged, trunk
from workers.history.source import UnreachableError
from workers.providers.catalogue import OLDEST_MAJOR, Releases
from workers.tasks.preparation import Preparation

_MAX_BRANCHES = 200


class _Revisions(NamedTuple):
    good: End | None
    bad: End | None
    tip: str
    overrule: dict[str, Overrule]


def resolve_job(preparation: Preparation, mirror: Mirror) -> Prepared:
    spec, context = preparation.spec, preparation.context
    good, bad, tip, overrule = _up_to_date_revisions(mirror, spec, context)

    def on_bad_side(one: str, other: str) -> bool:
        return mirror.is_ancestor(*((one, other) if spec.find == "fix" else (other, one)))

    check_overrules(overrule, good.commit if good else None, bad.commit if bad else None, on_bad_side)
    name = mirror.project.recipe or _recipe_name(mirror, (bad or good or End(commit=tip)).commit)
    recipe = preparation.recipe(name)
    context.say(f"good {good.commit if good else 'unknown'}, bad {bad.commit if bad else 'unknown'}, recipe {name}")
    older = bad if spec.find == "fix" else good or bad
    oldest = clang_at(mirror, older) if older and recipe.needs.offload else None
    placement, catalogue = preparation.placement(recipe, oldest), preparation.catalogue(recipe)
    ends = Ends(
        good=good,
        bad=bad,
        tip=tip,
        floor=tagged(mirror, f"llvmorg-{OLDEST_MAJOR}-init"),
        # Their speed and size are not comparable with those of our builds.
        releases=() if spec.metric else _releases(mirror, catalogue, good, bad, tip),
        overrule=overrule,
        suspects=_suspects(mirror, spec, context),
    )
    return Prepared(ends, recipe, placement)


def _up_to_date_revisions(mirror: Mirror, spec: JobSpec, context: TaskContext) -> _Revisions:
    named = (spec.good, spec.bad, *spec.overrule, *spec.suspects)
    try:
        if mirror.project.is_local or not all(is_settled(mirror, text) for text in named) or mirror.holds_personal:
            mirror.update()
    except UnreachableError as outage:
        with suppress(InputError):  # what is missing may be upstream
            if mirror.path.exists():
                revisions = _revisions(mirror, spec)
                context.announce(f"{outage.problem}. Going on with the copy here, whose trunk is {revisions.tip[:12]}.")
                return revisions
        raise
    try:
        return _revisions(mirror, spec)
    except InputError:
        if not mirror.is_shallow:
            raise
    mirror.deepen()
    return _revisions(mirror, spec)


def _revisions(mirror: Mirror, spec: JobSpec) -> _Revisions:
    good, bad = (resolve(mirror, text) if text else None for text in (spec.good, spec.bad))
    tip = trunk(mirror)
    if good and bad:
        mirror.require_history(f"{good.commit}...{bad.commit}")
    elif not spec.only:  # the search for the other end may go anywhere
        mirror.require_history(tip, *(end.commit for end in (good, bad) if end))
    _check_order(mirror, spec, good, bad, tip)
    overrule = {resolve(mirror, text).commit: verdict for text, verdict in spec.overrule.items()}
    return _Revisions(good, bad, tip, overrule)


def _suspects(mirror: Mirror, spec: JobSpec, context: TaskContext) -> tuple[str, ...]:
    """They are only hints, so one that cannot be found does not stop the job."""
    commits = []
    for text in spec.suspects:
        try:
            commits.append(resolve(mirror, text).commit)
        except InputError as error:
            context.say(f"Going on without the suspect {text}: {error}")
    return tuple(dict.fromkeys(commits))


def offered_names(mirror: Mirror) -> list[str]:
    """Releases, newest first, and branches: what a form can suggest."""
    branches = [ref.removeprefix("refs/heads/") for ref in mirror.refs if ref.startswith("refs/heads/")]
    return [*sorted(release_tags(mirror), key=version_key, reverse=True), *branches[:_MAX_BRANCHES]]


def _recipe_name(mirror: Mirror, commit: str) -> Literal["llvm", "cmake"]:
    found = mirror.git("ls-tree", "--name-only", commit, "llvm/CMakeLists.txt", "CMakeLists.txt")
    if not found:
        raise InputError(
            f"{commit[:12]} has no CMakeLists.txt or llvm/CMakeLists.txt; Culprit builds only CMake projects."
        )
    return "llvm" if "llvm/" in found else "cmake"


def _check_order(mirror: Mirror, spec: JobSpec, good: End | None, bad: End | None, tip: str) -> None:
    if good and bad and good.commit == bad.commit:
        raise InputError(f"'good' and 'bad' are the same commit, {good.commit[:12]}; give two different revisions.")
    older, newer = (bad, good) if spec.find == "fix" else (good, bad)
    if older is None:
        return
    if newer is None:
        if older.commit == tip and spec.find == "regression":  # a fix is then simply not there yet
            raise InputError(f"Nothing is newer than {tip[:12]}, which is trunk; give an older revision.")
        return
    if older.release and newer.release:
        swapped = version_key(older.release) > version_key(newer.release)
    else:
        swapped = mirror.is_ancestor(newer.commit, older.commit)
    if swapped:
        relation, other = ("older", "regression") if spec.find == "fix" else ("newer", "fix")
        raise InputError(
            f"The good revision ({spec.good}) is {relation} than the bad one ({spec.bad}); "
            f"swap them, or search for the {other} with --find {other}."
        )


def _releases(
    mirror: Mirror, catalogue: Releases, good: End | None, bad: End | None, tip: str
) -> tuple[ReleaseTag, ...]:
    tags = release_tags(mirror)
    if not tags or (good and bad and not _spans_a_release(mirror, tags, good, bad, tip)):
        return ()
    try:
        versions = catalogue.versions(also=[end.release for end in (good, bad) if end and end.release])
    except MachineError as error:
        catalogue.context.announce(f"{error} Going on without releases.")
        return ()
    forks = {version: mirror.ask("merge-base", tags[version], tip) for version in versions if version in tags}
    return tuple(
        ReleaseTag(version=version, commit=tags[version], branch_point=fork) for version, fork in forks.items() if fork
    )


def _spans_a_release(mirror: Mirror, tags: dict[str, str], good: End, bad: End, tip: str) -> bool:
    if good.release or bad.release:
        return True
    between = set(mirror.git("rev-list", f"{good.commit}...{bad.commit}").split())
    newest_of_major = {version_key(version)[0]: tags[version] for version in sorted(tags, key=version_key)}
    return bool(between & {*tags.values(), *(mirror.ask("merge-base", tag, tip) for tag in newest_of_major.values())})
