"""The changes that a job has carried, and the one that a later job could."""

from collections.abc import Iterator, Mapping

from app.model.history import Carried, CommitInfo
from app.model.spec import JobSpec
from app.planner import findings
from app.planner.findings import Finding


def what_was_carried(finding: Finding, spec: JobSpec) -> Iterator[str]:
    carried = finding.carried
    yield from (f"{commit[:12]} was reverted in each commit that holds it." for commit in carried.revert)
    yield from (f"{commit[:12]} was applied to each commit that lacks it." for commit in carried.cherry_pick)
    if carried.commits and isinstance(finding.reason, findings.NothingGood | findings.NotReproduced):
        yield "What was carried may itself break commits, or change their verdicts."
    if isinstance(finding.reason, findings.ReleasesJudged) and (spec.build.revert or spec.build.cherry_pick):
        yield "The releases ran as they were published: nothing was reverted in them, or applied to them."


def to_carry(finding: Finding, described: Mapping[str, CommitInfo]) -> Carried | None:
    """A revert is better than a pick, which may conflict with the commits before the stretch."""
    reason = finding.reason
    if not isinstance(reason, findings.Untestable | findings.NothingGood) or not reason.repair or finding.stand_in:
        return None
    first = described.get(finding.candidates[0]) if finding.candidates else None
    if first and first.reverted_by == reason.repair:
        return Carried(revert=(first.commit,))
    return Carried(cherry_pick=(reason.repair,))


def offer_to_carry(carried: Carried) -> str:
    commit, how = carried.commits[0][:12], "reverted" if carried.revert else "cherry-picked"
    why = f"start at {commit}, which was later reverted" if carried.revert else f"end at {commit}, which repairs them"
    return f"The commits that cannot be judged {why}. To search them, resume the job with it {how}."
