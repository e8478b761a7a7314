"""How far a job has come."""

import math
from dataclasses import replace

from app.model.result import CommitVerdict, Progress
from app.model.targets import Commit
from app.planner.commit_stage import CommitStage
from app.planner.ordering.costs import BUILD_SECONDS, UNIT_SECONDS
from app.planner.ordering.guide import Guide


def progress_of(stage: CommitStage) -> Progress:
    line, bisection = stage.evidence.snapshot.line, stage.bisection
    commits, verdicts = len(line) if line else None, _verdicts(stage)
    if not (bisection and stage.guide):
        return Progress(failure=stage.releases.failure, commits=commits, verdicts=verdicts)
    good, bad = max(bisection.window.good, 0), bisection.window.bad
    return Progress(
        failure=bisection.reproduction.criterion.describe(),
        commits=commits,
        window=(good, bad),
        commits_left=bad - good,
        builds_left=math.ceil(math.log2(max(bad - good, 1))),
        seconds_left=_seconds_left(stage.guide),
        verdicts=verdicts,
        suspect=stage.guide.suspect,
    )


def _verdicts(stage: CommitStage) -> tuple[CommitVerdict, ...]:
    evidence, line = stage.evidence, stage.evidence.snapshot.line
    commits, place = (line.commits, line.position) if line else ((), {})
    verdicts = {
        target.hash: CommitVerdict(
            commit=target.hash, position=place[target.hash], verdict="unbuildable", reason=e.line
        )
        for target, e in evidence.builds.errors.items()
        if isinstance(target, Commit) and target.hash in place
    }
    for position, tally in stage.bisection.measured.items() if stage.bisection else ():
        commit = commits[position]
        verdicts[commit] = CommitVerdict(
            commit=commit,
            position=position,
            verdict=tally.verdict,
            runs=tally.runs,
            failures=tally.bad,
            reason=tally.reason,
        )
    for commit, said in evidence.ends.overrule.items():
        verdict = "other" if said == "skip" else said
        verdicts[commit] = CommitVerdict(commit=commit, position=place.get(commit), verdict=verdict, overruled=True)
    return tuple(sorted(verdicts.values(), key=lambda verdict: verdict.position or 0))


def _seconds_left(guide: Guide) -> float | None:
    """The expected price of the search, at the pace of this job's builds so far."""
    snapshot, prices = guide.bisection.evidence.snapshot, guide.prices
    if not snapshot.timings or snapshot.hints is None:
        return None
    nominal = sum(BUILD_SECONDS + UNIT_SECONDS * timing.compiled * bool(prices.units) for timing in snapshot.timings)
    pace = sum(timing.seconds for timing in snapshot.timings) / nominal
    # Runs are priced in real seconds, and stored commits cost no more than a run.
    building = replace(prices, run_seconds=prices.run_seconds / max(pace, 1e-3))
    return round(pace * guide.price_left(building) / math.log2(guide.slots + 1))
