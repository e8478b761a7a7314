"""What a finding comes to: its kind, its summary, and what the user can do next."""

from typing import NamedTuple, assert_never

from app.criteria.unlearned import NoCriterion
from app.model.result import Explanation, Kind, Suspect
from app.model.spec import JobSpec
from app.planner import findings
from app.planner.findings import Bracket, Finding, Obstacle, OverBudget, StandIn
from app.report.edges import name_of, obstacle_in_words
from app.report.ends import ends_advice, why_no_criterion
from app.report.merges import or_a_resolution
from app.report.problems import problem_of
from app.report.releases import next_step, summarize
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
_CARRY = "the commit that broke the build reverted, or its repair cherry-picked"
_RESUME = "Resume the job to go on from here."


class Words(NamedTuple):
    kind: Kind
    summary: str
    advice: str | None = None


def summary_of(finding: Finding, bracket: Bracket, spec: JobSpec) -> Words:
    match reason := finding.reason:
        case findings.Culprit():
            role = "fixes" if spec.seeks_fix else "shows"
            return Words("culprit", f"{bracket.candidates[0][:12]} is the first commit that {role} the failure.")
        case findings.Entangled():
            first = f"{bracket.candidates[0][:12]} {'fixes' if spec.seeks_fix else 'causes'} the failure"
            others = " ".join(or_a_resolution(bracket))
            why = "Runs cannot tell which, since that commit can be merged only with the resolution."
            merges = " ".join(inside.merges[-1][:12] for inside in bracket.resolutions)
            advice = f"To read the resolution, run: git show --remerge-diff {merges}"
            return Words("range", f"It may be that {first}. {others} {why}", advice)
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
            pair = f"{name_of(bracket.good)} and {name_of(bracket.bad)}"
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


def about_a_stand_in(stand_in: StandIn, summary: str) -> Words:
    used = stand_in.used[:12]
    doubt = f"The bad end cannot be run, so this is about {used}, which may fail for another reason."
    advice = f"If that is the failure you mean, resume the job with 'bad' set to {used}."
    return Words("inconclusive", f"{doubt} {summary}", advice)


def _untestable(reason: findings.Untestable, bracket: Bracket) -> Words:
    candidates = bracket.candidates
    assert bracket.good and bracket.bad
    which = "Those between" if reason.tried == len(candidates) - 1 else f"The {reason.tried} that were tried between"
    summary = (
        f"One of {len(candidates)} commits, from {candidates[0][:12]} to {candidates[-1][:12]}: "
        f"{name_of(bracket.good)} is good, and {name_of(bracket.bad)} shows the failure. "
        f"{which} cannot be judged ({'; '.join(map(obstacle_in_words, reason.obstacles))})."
    )
    return Words("range", summary, _past_obstacles(reason, bracket))


def _past_obstacles(reason: findings.Untestable, bracket: Bracket) -> str | None:
    assert bracket.good and bracket.bad
    kinds = {obstacle.kind for obstacle in reason.obstacles}
    if "other" in kinds:
        return "One defect can change its message. If that is the case here, accept both in 'bad_when', or any failure."
    if "conflict" in kinds and bracket.merges and not {bracket.good.commit, bracket.bad.commit} & {*bracket.merges}:
        ends = f"'good' {bracket.good.commit[:12]} and 'bad' {bracket.bad.commit[:12]}"
        return f"The merged branch by itself has no such conflicts. To search it alone, start a job with {ends}."
    if "unbuildable" in kinds and not reason.repair:
        return f"To search them, resume the job with {_CARRY}."
    return None


def _nothing_good(reason: findings.NothingGood, failing: str, spec: JobSpec) -> tuple[str, str | None]:
    match reason.why:
        case Obstacle(kind) as obstacle:
            advice = (
                "If that is the right behaviour, describe it in 'good_when'. "
                "Otherwise rewrite the reproducer so that those revisions accept it, or give another 'good'."
            )
            return (
                f"Nothing good was found: {failing} fails, and the commits tried beyond it cannot be judged "
                f"({obstacle_in_words(obstacle)}).",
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
    advice = f"Give an end that builds, or resume the job with {_CARRY}." if broken else ends_advice(why)
    return Words("not_reproduced", summary, advice)


def _unbuildable(reason: findings.Unbuildable) -> tuple[str, str]:
    obstacle = obstacle_in_words(reason.obstacle)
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
