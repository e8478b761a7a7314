"""How far a job has come."""

import math
from dataclasses import replace

from app.model.result import CommitVerdict, MergeProgress, Progress
from app.planner.commits.bisection import Bisection
from app.planner.commits.search import CommitSearch
from app.planner.evidence import LikeEvidence
from app.planner.ordering.costs import BUILD_SECONDS, UNIT_SECONDS
from app.planner.ordering.guide import Guide


def progress_of(search: CommitSearch) -> Progress:
    line, guide = search.evidence.snapshot.line, search.guide
    commits, verdicts = len(line) if line else None, _verdicts(search.evidence, search.bisection)
    if not guide:
        return Progress(commits=commits, verdicts=verdicts)
    whole, *inner = guide.bisection.levels
    good, bad = _window(guide.bisection)
    return Progress(
        commits=commits,
        window=_window(whole),
        commits_left=bad - good,
        builds_left=math.ceil(math.log2(max(bad - good, 1))),
        seconds_left=_seconds_left(guide),
        verdicts=verdicts,
        merges=tuple(map(_inside_merge, inner)),
        suspect=guide.suspect,
    )


def _window(bisection: Bisection) -> tuple[int, int]:
    return max(bisection.window.good, 0), bisection.window.bad


def _inside_merge(level: Bisection) -> MergeProgress:
    verdicts = tuple(verdict for verdict in _verdicts(level.evidence, level) if verdict.position is not None)
    merge = level.evidence.trees.merges[-1]
    return MergeProgress(commit=merge, commits=len(level.line), window=_window(level), verdicts=verdicts)


def _verdicts(evidence: LikeEvidence, bisection: Bisection | None) -> tuple[CommitVerdict, ...]:
    line = evidence.snapshot.line
    commits, place = (line.commits, line.position) if line else ((), {})
    obstacles = {target: error.line for target, error in evidence.builds.errors.items()} | evidence.conflicts
    verdicts = {
        commit: CommitVerdict(commit=commit, position=place[commit], verdict="unbuildable", reason=reason)
        for commit, reason in evidence.by_commit(obstacles).items()
        if commit in place
    }
    for position, tally in bisection.measured.items() if bisection else ():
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
    with_trees = (each.model_copy(update={"tree": evidence.at(commit).key}) for commit, each in verdicts.items())
    return tuple(sorted(with_trees, key=lambda verdict: verdict.position or 0))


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
