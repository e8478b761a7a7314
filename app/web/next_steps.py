"""What a job's page offers to do: only what would be accepted."""

from contextlib import suppress

from app.errors import InputError
from app.model.history import Ends
from app.model.overrules import check_overrules
from app.model.result import OPEN_STATES, CommitVerdict, JobResult
from app.model.spec import Overrule

_OVERRULES: tuple[Overrule, ...] = ("good", "bad", "skip")


def leads_to_commits(job: JobResult) -> bool:
    """It got as far as it was asked to, which was short of the commit."""
    if job.state != "finished" or job.spec.only or not job.conclusion:
        return False
    return job.conclusion.kind in ("releases", "suspect")


def can_resume(job: JobResult) -> bool:
    is_named = job.conclusion and job.conclusion.commit
    return job.state not in OPEN_STATES and not (is_named or job.spec.only or leads_to_commits(job))


def overrules_for(job: JobResult, ends: Ends | None, probe: CommitVerdict) -> list[Overrule]:
    """Those that differ from its verdict, and agree with the ends and with the user's other verdicts."""
    if not ends:
        return []
    place = {each.commit: each.position for each in job.progress.verdicts if each.position is not None}
    last = next((commit for commit in place if place[commit] + 1 == job.progress.commits), None)
    good, bad = ends.good.commit if ends.good else None, last if ends.bad else None
    standing = "skip" if probe.overruled and probe.verdict == "other" else probe.verdict

    def on_bad_side(one: str, other: str) -> bool:
        return {one, other} <= place.keys() and place[one] > place[other]

    offered = []
    for said in (said for said in _OVERRULES if said != standing):
        with suppress(InputError):
            check_overrules({**ends.overrule, probe.commit: said}, good, bad, on_bad_side)
            offered.append(said)
    return offered
