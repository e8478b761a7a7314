"""The picture of a job's range. Its size follows the number of probes, not of commits."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from app.model.result import CommitVerdict, JobResult, MergeProgress, Progress, WorkStep
from app.model.targets import root_of, tree_of
from app.report.sentences import verdict


class Mark(NamedTuple):
    commit: str
    verdict: str
    anchor: str
    """The id of the row that tells more."""
    blamed: bool
    on_scale: float
    """From the left, in per cent: its true place in the range."""
    in_row: float
    """Likewise, among the evenly spaced probes."""


class Strip(NamedTuple):
    """Of the job's own line, or of what a merge brought."""

    merge: str | None
    prefix: str
    """Of its elements' ids. A commit may stand on two strips."""
    verdicts: Sequence[CommitVerdict]
    last: int
    good: float
    bad: float
    """With `good`, the stretch in which the change lies, in per cent."""
    marks: list[Mark]


def strips_of(job: JobResult, under_test: Mapping[int, WorkStep]) -> list[Strip]:
    """`under_test` has the steps that are building or running commits of the job's own line, by position."""
    progress, culprit = job.progress, job.conclusion and job.conclusion.commit
    levels: list[Progress | MergeProgress] = [progress, *progress.merges]
    strips = []
    for depth, level in enumerate(levels):
        prefix, last = f"merge-{depth}-" if depth else "", max((level.commits or 0) - 1, 1)
        probes = {} if depth else {place: _testing(step) for place, step in under_test.items()}
        for judged in level.verdicts:
            if judged.position is not None:
                probes[judged.position] = (judged.commit, verdict(judged), f"{prefix}commit-{judged.commit}")
        blamed = progress.merges[depth].commit if progress.merges[depth:] else culprit
        marks = [
            Mark(commit, word, anchor, commit == blamed, _share(position, last), _share(number + 0.5, len(probes)))
            for number, (position, (commit, word, anchor)) in enumerate(sorted(probes.items()))
        ]
        merge, (good, bad) = progress.merges[depth - 1].commit if depth else None, level.window or (0, last)
        strips.append(Strip(merge, prefix, level.verdicts, last, _share(good, last), _share(bad, last), marks))
    return strips


def _testing(step: WorkStep) -> tuple[str, str, str]:
    return root_of(tree_of(step.subject)), "testing", f"step-{step.id}"


def _share(part: float, whole: int) -> float:
    return round(100 * part / whole, 2)
