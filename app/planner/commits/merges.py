"""When a window ends at a merge: going on inside it, and telling whose fault the change found there is."""

from app.model.history import Inside
from app.model.result import Cause
from app.model.targets import Derived
from app.model.trees import Trees
from app.planner.commits.bisection import Bisection
from app.planner.commits.confirm import Pair
from app.planner.evidence import Probe
from app.planner.findings import Obstacle, Unopened
from app.planner.tasks import OpenMerge


def inside_of(pair: Pair) -> Bisection | OpenMerge | Probe | Unopened:
    bisection = pair.bisection
    # An edge that the user overruled may never have run, and each probe inside is held against these two.
    for position in filter(bisection.overrules.get, bisection.window):
        if isinstance(seen := pair.verdict_on(bisection.at(position)), Probe):
            return seen
        if seen != bisection.overrules[position]:
            return Unopened("overruled")
    return _entered(bisection, pair.commit) or Unopened("shape")


def inside_the_bad_edge(bisection: Bisection) -> Bisection | OpenMerge | None:
    """A merge that ends a stretch without verdicts has brought its repair, and perhaps the failure after that."""
    line, bad = bisection.line, bisection.window.bad
    if line.is_backwards or not bad or {bad - 1, bad} & bisection.overrules.keys():
        return None
    return _entered(bisection, line.commits[bad]) if line.commits[bad] in line.merges else None


def _entered(bisection: Bisection, merge: str) -> Bisection | OpenMerge | None:
    evidence = bisection.evidence
    if not (opened := evidence.snapshot.opened.get(merge)):
        return OpenMerge(merges=(*evidence.trees.merges, merge), failing=bisection.at(bisection.window.bad).key)
    inside, hints = opened
    return bisection.within(inside, hints) if inside.commits else None


def resolutions_in(bisection: Bisection) -> tuple[Inside, ...]:
    """The merges, innermost first, from which its trees may have taken the resolution of a conflict."""
    return tuple(level.inside for level in reversed(bisection.levels) if level.inside and level.inside.conflicts)


def is_the_merge_itself(pair: Pair) -> bool:
    return pair.commit in pair.bisection.evidence.trees.merges


def differs_by_its_commit(pair: Pair) -> bool | Probe:
    """A resolution comes in with the commit that conflicts. So that commit must also make the change without one."""
    bisection = pair.bisection
    if not any(inside.merges[-1] != pair.commit for inside in resolutions_in(bisection)):
        return True
    if is_the_merge_itself(pair):
        return False
    older, wanted = (pair.bad, "good") if bisection.line.is_backwards else (pair.good, "bad")
    verdict = pair.verdict_on(Derived("pick", pair.commit, older.key))
    return verdict if isinstance(verdict, Probe) else verdict == wanted


def cause_of(pair: Pair) -> Cause | Obstacle | Probe | None:
    """By running the pair's own two commits, unmerged. None if the budget is spent."""
    bisection, evidence = pair.bisection, pair.bisection.evidence
    if is_the_merge_itself(pair):
        return "merge"
    unmerged = Trees(evidence.ends.carried, bisection.levels[0].line)
    good, bad = (unmerged.of(bisection.line.commits[position]) for position in bisection.window)
    for tree in (bad, good):
        verdict = Probe(tree) if evidence.doubts_failure_of(tree) else pair.verdict_on(tree)
        if isinstance(verdict, Probe):
            return None if evidence.over_budget(verdict) else verdict
        if isinstance(verdict, Obstacle):
            return verdict
        if verdict == "good":
            return "with_fork" if tree == bad else "upstream"
    return Obstacle("other", "it and its parent both fail there")
