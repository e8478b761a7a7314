"""How far a job has come."""

import math
from dataclasses import replace

from app.model.result import CommitVerdict, Progress
from app.model.targets import Commit
from app.planner.commits.search import CommitSearch
from app.planner.ordering.costs import BUILD_SECONDS, UNIT_SECONDS
from app.planner.ordering.guide import Guide


def progress_of(search: CommitSearch) -> Progress:
    line, bisection = search.evidence.snapshot.line, search.bisection
    commits, verdicts = len(line) if line else None, _verdicts(search)
    if not (bisection and search.guide):
        return Progress(commits=commits, verdicts=verdicts)
    good, bad = max(bisection.window.good, 0), bisection.window.bad
    return Progress(
        commits=commits,
        window=(good, bad),
        commits_left=bad - good,
        builds_left=math.ceil(math.log2(max(bad - good, 1))),
        seconds_left=_seconds_left(search.guide),
        verdicts=verdicts,
        suspect=search.guide.suspect,
    )


def _verdicts(search: CommitSearch) -> tuple[CommitVerdict, ...]:
    evidence, line = search.evidence, search.evidence.snapshot.line
    commits, place = (line.commits, line.position) if line else ((), {})
    verdicts = {
        target.hash: CommitVerdict(
            commit=target.hash, position=place[target.hash], verdict="unbuildable", reason=e.line
        )
        for target, e in evidence.builds.errors.items()
        if isinstance(target, Commit) and target.hash in place
    }
    for position, tally in search.bisection.measured.items() if search.bisection else ():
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
    per_unit = UNIT_SECONDS if prices.units else 0
    nominal = sum(BUILD_SECONDS + per_unit * timing.compiled for timing in snapshot.timings)
    pace = sum(timing.seconds for timing in snapshot.timings) / nominal
    # Runs are priced in real seconds, and stored commits cost no more than a run.
    building = replace(prices, run_seconds=prices.run_seconds / max(pace, 1e-3))
    return round(pace * guide.price_left(building) / math.log2(guide.slots + 1))
