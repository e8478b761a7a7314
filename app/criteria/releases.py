"""Verdicts on prebuilt releases, and what they say together."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from app.criteria.criteria import BySignature, Criterion
from app.criteria.symptoms import is_about_assertions
from app.model.evidence import Run
from app.model.result import ReleaseVerdict
from app.model.revisions import version_key


def judge_releases(runs: Mapping[str, Sequence[Run]], criterion: Criterion) -> tuple[ReleaseVerdict, ...]:
    """`runs` is by version."""
    verdicts = [_judge(version, runs[version], criterion) for version in sorted(runs, key=version_key) if runs[version]]
    if not needs_assertions(criterion) or any(each.verdict == "bad" for each in verdicts):
        return tuple(verdicts)
    blind = {"verdict": "other", "reason": "passes, but releases have no assertions"}
    return tuple(each.model_copy(update=blind) if each.verdict == "good" else each for each in verdicts)


def _judge(version: str, runs: Sequence[Run], criterion: Criterion) -> ReleaseVerdict:
    tally = criterion.tally(runs)
    example = next(run for run in runs if criterion.judge(run).verdict == tally.verdict)
    return ReleaseVerdict(version=version, verdict=tally.verdict, reason=tally.reason, output=example.transcript)


class Stretch(NamedTuple):
    """Releases that fail, with none between them that passes."""

    last_good: str | None
    first_bad: str
    last_bad: str
    fixed_in: str | None


def failing_stretches(verdicts: Sequence[ReleaseVerdict]) -> list[Stretch]:
    """Oldest first."""
    judged = (release for release in verdicts if release.verdict != "other")
    groups = [(verdict, [r.version for r in alike]) for verdict, alike in groupby(judged, lambda r: r.verdict)]
    return [
        Stretch(
            groups[index - 1][1][-1] if index else None,
            versions[0],
            versions[-1],
            groups[index + 1][1][0] if index + 1 < len(groups) else None,
        )
        for index, (verdict, versions) in enumerate(groups)
        if verdict == "bad"
    ]


def needs_assertions(criterion: Criterion) -> bool:
    """Whether a release may pass although it has the bug."""
    spec = criterion.spec
    if is_about_assertions(spec):
        return True
    # A released clang does not run the verifier either.
    checks = ("assertion", "unreachable", *["verifier"] * ("clang" in spec.command))
    failures = criterion.failures if isinstance(criterion, BySignature) else ()
    return bool(failures) and all(failure.kind in checks and failure.step == "command" for failure in failures)
