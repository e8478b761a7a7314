"""The picture of a job's range. Its size follows the number of probes, not of commits."""

from collections.abc import Mapping
from typing import NamedTuple

from app.model.result import JobResult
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
    last: int
    good: float
    bad: float
    """With `good`, the stretch in which the change lies, in per cent."""
    marks: list[Mark]


def strip_of(job: JobResult, under_test: Mapping[str, int], steps: Mapping[str, int]) -> Strip | None:
    """`under_test` has the positions of the commits that are being built or run, and `steps` their steps' ids."""
    progress = job.progress
    if not progress.commits or progress.commits < 2:
        return None
    last = progress.commits - 1
    probes = {position: (commit, "testing", f"step-{steps[commit]}") for commit, position in under_test.items()}
    for judged in progress.verdicts:
        if judged.position is not None:
            probes[judged.position] = (judged.commit, verdict(judged), f"commit-{judged.commit}")
    blamed = job.conclusion and job.conclusion.commit
    marks = [
        Mark(commit, word, anchor, commit == blamed, _share(position, last), _share(number + 0.5, len(probes)))
        for number, (position, (commit, word, anchor)) in enumerate(sorted(probes.items()))
    ]
    good, bad = progress.window or (0, last)
    return Strip(last, _share(good, last), _share(bad, last), marks)


def _share(part: float, whole: int) -> float:
    return round(100 * part / whole, 2)
