"""A finding in words: the conclusion that users and their programs get."""

from collections.abc import Mapping

from app.model.history import CommitInfo
from app.model.result import Conclusion, Trial
from app.model.spec import JobSpec
from app.planner import findings
from app.planner.findings import Bracket, Finding, Obstacle
from app.report.carrying import offer_to_carry, to_carry, what_was_carried
from app.report.edges import edge_in_words
from app.report.merges import came_in_with, cause_in_words, or_a_resolution
from app.report.releases import edges_of
from app.report.remarks import remark_in_words
from app.report.summaries import about_a_stand_in, summary_of


def conclusion_of(
    finding: Finding, spec: JobSpec, described: Mapping[str, CommitInfo], trial: Trial | None = None
) -> Conclusion:
    reason, bracket = finding.reason, finding.bracket or Bracket(())
    kind, summary, advice = summary_of(finding, bracket, spec)
    good, bad = bracket.good, bracket.bad
    remarks = [*map(remark_in_words, finding.remarks)]
    if kind == "not_reproduced":  # there they say what the summary is about
        summary, remarks = " ".join([*remarks, summary]), []
    if not isinstance(reason, findings.Entangled):
        summary = " ".join([summary, *or_a_resolution(bracket)])
    if finding.stand_in:
        kind, summary, advice = about_a_stand_in(finding.stand_in, summary)
    if trial and trial.replaced:
        summary = f"The command as written shows no such failure, so this is about another reading. {summary}"
    if offer := to_carry(finding, described):
        advice = " ".join(filter(None, [offer_to_carry(offer), advice]))
    cause = reason.cause if isinstance(reason, findings.Culprit | findings.Entangled) else None
    notes = (
        *came_in_with(finding.merges, described, is_one=len(bracket.candidates) == 1),
        *([cause_in_words(cause, spec.seeks_fix, is_culprit=kind == "culprit")] if cause else ()),
        *(edge_in_words(edge) for edge in (bad, good) if edge),
        *what_was_carried(finding, spec),
        *remarks,
        *(trial.notes if trial else ()),
    )
    good_commit, bad_commit = bracket.around or (good and good.commit, bad and bad.commit)
    if isinstance(reason, findings.ReleasesJudged):
        return Conclusion(kind=kind, summary=summary, advice=advice, notes=notes, **edges_of(reason))
    return Conclusion(
        kind=kind,
        summary=summary,
        advice=advice,
        commit=finding.candidates[0] if kind == "culprit" else None,
        candidates=finding.candidates,
        confidence=round(bracket.confidence, 3),
        good=good_commit,
        bad=bad_commit,
        good_tree=good and good.tree.key,
        bad_tree=bad and bad.tree.key,
        merges=finding.merges,
        cause=None if isinstance(cause, Obstacle) or kind != "culprit" else cause,
        carried=finding.carried,
        to_carry=offer,
        other_tests=next((each.tests for each in finding.remarks if isinstance(each, findings.OtherTests)), ()),
        commits=tuple(described[commit] for commit in finding.outermost if commit in described),
        output=finding.output if finding.output is not None or not bad else bad.output,
        good_output=good and good.output,
        revert=reason.revert if isinstance(reason, findings.Culprit) else None,
        fixed_in=bracket.fixed_in,
        notes=notes,
    )
