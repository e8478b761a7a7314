"""A finding in words: the conclusion that users and their programs get."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, assert_never

from app.criteria.unlearned import NoCriterion
from app.model.builds.needs import Needs
from app.model.history import Carried, CommitInfo
from app.model.result import Cause, Conclusion, Explanation, Kind, Problem, Suspect, Trial
from app.model.spec import JobSpec
from app.model.targets import is_merged, root_of
from app.model.wording import first_few
from app.planner import findings
from app.planner.findings import Bracket, Edge, Finding, Obstacle, OverBudget, StandIn
from app.report.ends import ends_advice, why_no_criterion
from app.report.merges import came_in_with, cause_in_words, offer_to_carry, or_a_resolution, what_was_carried
from app.report.releases import edges_of, next_step, summarize
from app.report.sentences import counted, suspicion

_WITHHELD = {
    "identical": ("their toolchains are identical", "Look for something else that the reproducer depends on."),
    "creeps": ("the number only creeps past the threshold there", "Several commits add up: narrow the ends."),
    "nearly_times_out": ("the good one nearly times out as well", "Raise 'timeout', or use 'metric' for slowness."),
    "not_in_alternation": (
        "not when they are run in turn",
        "The node's speed may have changed; run the job on a quiet one.",
    ),
}
_NAME_A_FAILURE = (
    "Give a revision that fails as 'bad'. If the reproducer exits 0 when it goes wrong, add 'good' or 'bad_when'."
)
_RESUME = "Resume the job to go on from here."


class Words(NamedTuple):
    kind: Kind
    summary: str
    advice: str | None = None


def conclusion_of(
    finding: Finding, spec: JobSpec, described: Mapping[str, CommitInfo], trial: Trial | None = None
) -> Conclusion:
    reason, bracket = finding.reason, finding.bracket or Bracket(())
    kind, summary, advice = _words(finding, bracket, spec)
    good, bad = bracket.good, bracket.bad
    remarks = [*map(_remark, finding.remarks)]
    if kind == "not_reproduced":  # there they say what the summary is about
        summary, remarks = " ".join([*remarks, summary]), []
    if not isinstance(reason, findings.Entangled):
        summary = " ".join([summary, *or_a_resolution(bracket)])
    if finding.stand_in:
        kind, summary, advice = _about_a_stand_in(finding.stand_in, summary)
    if trial and trial.replaced:
        summary = f"The command as written shows no such failure, so this is about another reading. {summary}"
    if to_carry := _to_carry(finding, described):
        advice = " ".join(filter(None, [offer_to_carry(to_carry), advice]))
    cause = reason.cause if isinstance(reason, findings.Culprit | findings.Entangled) else None
    notes = (
        *came_in_with(finding.merges, described, is_one=len(bracket.candidates) == 1),
        *(_cause(cause, spec) for cause in [cause] if cause),
        *(_edge(edge) for edge in (bad, good) if edge),
        *_carrying(finding, spec),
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
        to_carry=to_carry,
        other_tests=next((each.tests for each in finding.remarks if isinstance(each, findings.OtherTests)), ()),
        commits=tuple(described[commit] for commit in finding.outermost if commit in described),
        output=finding.output if finding.output is not None or not bad else bad.output,
        good_output=good and good.output,
        revert=reason.revert if isinstance(reason, findings.Culprit) else None,
        fixed_in=bracket.fixed_in,
        notes=notes,
    )


def _to_carry(finding: Finding, described: Mapping[str, CommitInfo]) -> Carried | None:
    """A revert is better than a pick, which may conflict with the commits before the stretch."""
    reason = finding.reason
    if not isinstance(reason, findings.Untestable | findings.NothingGood) or not reason.repair or finding.stand_in:
        return None
    first = described.get(finding.candidates[0]) if finding.candidates else None
    if first and first.reverted_by == reason.repair:
        return Carried(revert=(first.commit,))
    return Carried(cherry_pick=(reason.repair,))


def _cause(cause: Cause | Obstacle, spec: JobSpec) -> str:
    if isinstance(cause, Obstacle):
        return f"By itself it cannot be judged ({_obstacle(cause)}), so the failure may or may not need the fork."
    return cause_in_words(cause, spec.seeks_fix)


def _carrying(finding: Finding, spec: JobSpec) -> Iterator[str]:
    yield from what_was_carried(finding.carried)
    if finding.carried.commits and isinstance(finding.reason, findings.NothingGood | findings.NotReproduced):
        yield "What was carried may itself be the cause."
    if isinstance(finding.reason, findings.ReleasesJudged) and (spec.build.revert or spec.build.cherry_pick):
        yield "The releases ran as they were published: nothing was reverted in them, or applied to them."


def problem_of(reason: findings.Mistake) -> Problem:
    if isinstance(reason, findings.CallsNothing):
        advice = "name the revision's compiler, as in `make CC=clang CXX=clang++`"
        return Problem(
            kind="input", message=f"The job ran without calling any of LLVM's tools; {advice}.", field="command"
        )
    if isinstance(reason, findings.Refused):
        fault, message, field = reason.cause
        return Problem(kind="input" if fault == "input" else "machine", message=message, field=field)
    failure = reason.failure
    where = "the one toolchain" if reason.toolchains == 1 else f"any of the {reason.toolchains} toolchains"
    advice = "Correct the command."
    if failure.hidden:
        advice = f"The sandbox hides {failure.hidden}; have it listed under 'sandbox.mounts' in the configuration."
    elif failure.is_absence:
        advice = "It sees only the job's 'files' and the system's /usr, and has no network; add what it lacks."
    message = (
        f"The job does not get through on {where} that it was tried on ({failure}). {advice} "
        "If that is the failure you mean, match its message in 'bad_when'."
    )
    return Problem(kind="input", message=message, field=failure.step)


def _about_a_stand_in(stand_in: StandIn, summary: str) -> Words:
    used = stand_in.used[:12]
    doubt = f"The bad end cannot be run, so its failure is unknown. This is about that of {used}, which may differ."
    return Words(
        "inconclusive", f"{doubt} {summary}", f"If it is the one you mean, resume the job with 'bad' set to {used}."
    )


def _words(finding: Finding, bracket: Bracket, spec: JobSpec) -> Words:
    match reason := finding.reason:
        case findings.Culprit():
            role = "fixes" if spec.seeks_fix else "shows"
            return Words("culprit", f"{bracket.candidates[0][:12]} is the first commit that {role} the failure.")
        case findings.Entangled():
            first = f"{bracket.candidates[0][:12]} {'fixes' if spec.seeks_fix else 'causes'} the failure"
            others = " ".join(or_a_resolution(bracket))
            why = "Runs cannot tell which, since that commit can be merged only with the resolution."
            return Words(
                "range",
                f"It may be that {first}. {others} {why}",
                "Read the resolution: git show --remerge-diff shows it.",
            )
        case findings.Suspected():
            assert bracket.bad
            summary = suspicion(
                Suspect(commit=bracket.candidates[0], base=bracket.bad.commit, merged=bool(bracket.merges))
            )
            advice = "It may be only one of several commits that the failure needs. Go on to find the first bad one."
            return Words("suspect", summary, advice)
        case findings.Untestable():
            return _untestable(reason, bracket)
        case findings.NothingGood():
            assert bracket.bad
            return Words("no_good_revision", *_nothing_good(reason, bracket.bad.commit[:12], spec))
        case findings.Withheld():
            assert bracket.good and bracket.bad
            doubt, advice = _WITHHELD[reason.doubt]
            pair = f"{bracket.good.commit[:12]} and {bracket.bad.commit[:12]}"
            return Words("inconclusive", f"The verdict changes between {pair}, but {doubt}.", advice)
        case findings.Contradicted(commit, tally):
            summary = f"The runs fit no single change: {commit[:12]} failed in {tally.bad} of {tally.runs}."
            return Words("inconclusive", summary, "Make the reproducer fail more reliably, as by looping inside it.")
        case findings.Stopped():
            return _stopped(reason, finding.bracket)
        case findings.NotReproduced(why):
            return _not_reproduced(why, finding)
        case findings.Unbuildable():
            return Words("not_reproduced", *_unbuildable(reason))
        case findings.NothingFails():
            return Words("not_reproduced", "No revision that was tried shows a failure.", _NAME_A_FAILURE)
        case findings.ReleasesJudged():
            return Words("releases", summarize(reason, spec), next_step(reason, spec))
        case findings.UndefinedBehaviour(report):
            summary = f"The program has undefined behaviour, so its result shows no bug in LLVM: {report}."
            advice = "Mend the program. If that is unrelated to the failure, go on with 'sanitize' set to false."
            return Words("releases" if spec.stop_after == "releases" else "not_reproduced", summary, advice)
        case findings.JobsFault() | findings.CallsNothing() | findings.Refused():
            return Words("inconclusive", problem_of(reason).message)
        case findings.Answered(answer):
            return Words("explained" if isinstance(answer, Explanation) else "reduced", answer.summary)
        case findings.BuiltAhead(cost):
            return Words(
                "inconclusive",
                f"Built {counted(cost.builds, 'commit')} ahead, in {cost.build_cpu_seconds:.0f} CPU seconds.",
            )
        case _:
            assert_never(reason)


def _untestable(reason: findings.Untestable, bracket: Bracket) -> Words:
    candidates = bracket.candidates
    assert bracket.good and bracket.bad
    which = "Those between" if reason.tried == len(candidates) - 1 else f"The {reason.tried} that were tried between"
    summary = (
        f"One of {len(candidates)} commits, from {candidates[0][:12]} to {candidates[-1][:12]}: "
        f"{bracket.good.commit[:12]} is good, and {bracket.bad.commit[:12]} shows the failure. "
        f"{which} cannot be judged ({'; '.join(map(_obstacle, reason.obstacles))})."
    )
    advice = "One defect can change its message. If that is the case here, accept both in 'bad_when', or any failure."
    return Words("range", summary, advice if any(each.kind == "other" for each in reason.obstacles) else None)


def _nothing_good(reason: findings.NothingGood, failing: str, spec: JobSpec) -> tuple[str, str | None]:
    match reason.why:
        case Obstacle(kind) as obstacle:
            advice = (
                "If that is the right behaviour, describe it in 'good_when'. "
                "Otherwise rewrite the reproducer so that those revisions accept it, or give another 'good'."
            )
            return (
                f"Nothing good was found: {failing} fails, and the commits tried beyond it cannot be judged "
                f"({_obstacle(obstacle)}).",
                advice if kind == "other" else "Give a 'good' that can be built and run.",
            )
        case "other_branch":
            return (
                f"The good end is on another branch, and the failure already shows where the two meet, at {failing}.",
                f"Give an older 'good'. To find what cured it there, set 'find' to fix, and 'bad' to {failing}.",
            )
        case "good_end_fails":
            return (
                f"The good end, {failing}, fails in the same way as the bad end.",
                f"Give {'a newer' if spec.seeks_fix else 'an older'} 'good', or none to have one found.",
            )
        case "not_fixed":
            return f"Not fixed yet: the newest commit, {failing}, still fails.", None
    return (
        f"Not a regression as far as this history shows: its oldest commit, {failing}, fails too.",
        "If a newer revision works, search for the fix instead.",
    )


def _stopped(reason: findings.Stopped, bracket: Bracket | None) -> Words:
    halt = reason.halt
    if isinstance(halt, OverBudget):
        why = f"The budget of {counted(halt.limit, halt.part.removesuffix('s'))} ran out"
    else:
        why = halt.capitalize()
    if bracket and bracket.bad:
        unknown = "" if reason.good_seen else " No good commit was seen yet."
        return Words(
            "range", f"{why} with {counted(len(bracket.candidates), 'candidate commit')} left.{unknown}", _RESUME
        )
    summary = f"{why} before a failure showed"
    if reason.failing_release:
        summary = f"Release {reason.failing_release} fails. {why} before a commit had shown the failure"
    elif bracket:
        summary = f"{why} before the failure was confirmed"
    if bracket:
        return Words("range", f"{summary}, so the whole range is left.", _RESUME)
    return Words("inconclusive", f"{summary}.", _RESUME)


def _not_reproduced(why: NoCriterion, finding: Finding) -> Words:
    stand_ins = {remark.end: remark.used[:12] for remark in finding.remarks if isinstance(remark, StandIn)}
    summary = why_no_criterion(why, bad=stand_ins.get("bad"), good=stand_ins.get("good"))
    broken = any(isinstance(remark, StandIn) and remark.obstacle for remark in finding.remarks)
    return Words("not_reproduced", summary, "Give an end that builds." if broken else ends_advice(why))


def _unbuildable(reason: findings.Unbuildable) -> tuple[str, str]:
    obstacle = _obstacle(reason.obstacle)
    if reason.what == "good_end":
        return (
            f"The symptom shows only against the good end, which cannot be run ({obstacle}).",
            "Give another 'good', or add 'bad_when'.",
        )
    where = "across the range" if reason.what == "range" else "from the bad end on"
    return (
        f"Of {counted(reason.tried, 'commit')} tried {where}, none can be run ({obstacle}).",
        "Mend the cause of that error, or choose ends that build.",
    )


def _obstacle(obstacle: Obstacle) -> str:
    if obstacle.kind in ("other", "conflict"):
        return obstacle.detail
    return "skipped by you" if obstacle.kind == "skipped" else f"does not build: {obstacle.detail}"


def _edge(edge: Edge) -> str:
    if edge.overruled:
        return f"{edge.commit[:12]} counts as {edge.overruled} because you said so."
    name = root_of(edge.tree)[:12] + (" (merged)" if is_merged(edge.tree) else "")
    if edge.measured is not None:
        return f"{name} measured {edge.measured:.6g}."
    return f"{name} failed in {edge.tally.bad} of {counted(edge.tally.runs, 'run')}."


def _remark(remark: findings.Remark) -> str:
    match remark:
        case StandIn(end, given, used, obstacle):
            if obstacle is None:
                return f"The {end} end is on another branch, which meets this one at {used[:12]}."
            why = "is skipped" if obstacle.kind == "skipped" else f"does not build ({obstacle.detail})"
            return f"The {end} end, {given[:12]}, {why}, so {used[:12]} stood in for it."
        case findings.FailsOnAnything(commit):
            return f"{commit[:12]} fails even on a trivial input, which other commits built in the same way pass."
        case findings.GoneOnTrunk(tip):
            return f"Trunk, at {tip[:12]}, no longer fails; you can search for the fix."
        case findings.UnusedOverrule(commit):
            return f"Your verdict on {commit[:12]} was not used: it does not lie between the ends of the search."
        case findings.Alternated(node, rounds):
            return f"Both were run in turn on one node, {node}, for {counted(rounds, 'round')}."
        case findings.RicherBuilds(needs, own):
            return _other_builds(needs, own)
        case findings.NotPrebuilt(end, stand_in):
            consequence = f"{stand_in} stands in for it" if stand_in else "it was not run"
            return f"{end} is not a prebuilt release, so {consequence}."
        case findings.OnOneFile(is_confirmed):
            confirmed = " The whole project gives the same verdicts on these two commits." if is_confirmed else ""
            return f"Those runs were of the one file.{confirmed}"
        case findings.Unopened("shape"):
            return "It is a merge of over two parents, or of unrelated histories, which Culprit cannot take apart."
        case findings.Unopened():
            return "It is a merge. Runs of it and its parent do not bear out your verdict, so none was made inside it."
        case findings.OtherTests(tests):
            return f"Another commit must have broken {first_few(tests, 5)}, which still passed here."
        case findings.GuessedGood(version, bad):
            return f"{version} was taken as good because it differs from {bad}; give 'good' if it is not."
        case _:
            assert_never(remark)


def _other_builds(needs: Needs, own: Needs) -> str:
    differences = []
    if needs.optimize != own.optimize:
        differences.append("is optimised" if needs.optimize else "is not optimised")
    if needs.model_copy(update={"optimize": own.optimize}) != own:
        held = ", ".join([*needs.tools, *needs.backends, *needs.runtimes, *needs.architectures])
        differences.append(f"holds more than the job needs: {held}")
    return f"Both are stored builds of one configuration that {', and '.join(differences)}."
