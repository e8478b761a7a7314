"""From a bisection that is over, or is stopped, to its finding."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import prod
from statistics import median

from app.criteria.criterion import Tally
from app.model.history import ReleaseTag
from app.model.result import Suspect
from app.model.run import Verdict
from app.planner.commits.bisection import Bisection, Window
from app.planner.commits.confirm import Pair
from app.planner.commits.merges import (
    cause_of,
    differs_by_its_commit,
    inside_of,
    inside_the_bad_edge,
    is_the_merge_itself,
    resolutions_in,
)
from app.planner.commits.narrow import SURE_TO_NAME, Contradiction
from app.planner.evidence import Probe
from app.planner.findings import (
    Bracket,
    Contradicted,
    Culprit,
    Edge,
    Entangled,
    FailsOnAnything,
    Finding,
    GoneOnTrunk,
    Halt,
    NothingGood,
    Obstacle,
    OtherTests,
    Reason,
    Remark,
    RicherBuilds,
    Stopped,
    Suspected,
    Untestable,
    UnusedOverrule,
)
from app.planner.tasks import OpenMerge


def conclude(bisection: Bisection) -> Finding | list[Probe] | OpenMerge | Bisection:
    """For a window that cannot be narrowed. If it ends at a merge, the search goes on inside."""
    if not bisection.window.is_a_pair:
        return inside_the_bad_edge(bisection) or _without_a_pair(bisection)
    pair = Pair.of(bisection)
    if doubt := pair.doubt():
        return [doubt] if isinstance(doubt, Probe) else _finding(bisection, doubt, confidence=0)
    inside = inside_of(pair) if pair.commit in bisection.line.merges else None
    if isinstance(inside, OpenMerge | Bisection):
        return inside
    reason = inside if isinstance(inside, Probe) else _blame(pair)
    if isinstance(reason, Probe):
        return [reason]
    finding = _finding(bisection, reason)
    first = [remark for remark in (inside, pair.alternated, _other_tests(pair)) if isinstance(remark, Remark)]
    return replace(finding, remarks=(*first, *finding.remarks))


def _blame(pair: Pair) -> Culprit | Entangled | Probe:
    """The builds that lie nearest to the pair come first."""
    if isinstance(is_exact := differs_by_its_commit(pair), Probe):
        return is_exact
    could_cure = is_exact and not is_the_merge_itself(pair) and not _other_tests(pair)
    revert = pair.trial_revert() if could_cure else None
    if isinstance(revert, Probe):
        return revert
    if isinstance(cause := cause_of(pair) if pair.bisection.outer else None, Probe):
        return cause
    return Culprit(revert, cause) if is_exact or cause == "upstream" else Entangled(cause)


def _other_tests(pair: Pair) -> OtherTests | None:
    bisection = pair.bisection
    tests = bisection.reproduction.criterion.never_failing_in(bisection.evidence.runs_of(pair.bad))
    return OtherTests(tests) if tests and not bisection.line.is_backwards else None


def stopped_early(bisection: Bisection, halt: Halt) -> Finding:
    """With the window that the job's progress has shown."""
    good_seen = any(tally.verdict == "good" for tally in bisection.tallies.values()) or bisection.window.good >= 0
    return _finding(bisection, Stopped(halt, good_seen))


def suspected(bisection: Bisection, suspect: Suspect) -> Finding:
    base = _edge(bisection, bisection.line.position[suspect.base], "bad")
    return _in_the_whole_search(bisection, Suspected(), Bracket((suspect.commit,), bad=base))


def contradicted(bisection: Bisection, contradiction: Contradiction) -> Finding:
    good, bad, confidence = bisection.belief.credible(SURE_TO_NAME)
    reason = Contradicted(bisection.line.commits[contradiction.position], bisection.tallies[contradiction.position])
    return _finding(bisection, reason, Window(good, bad), confidence)


def _without_a_pair(innermost: Bisection) -> Finding:
    """A merge in which nothing is good has still shown which of its commits is the repair."""
    bisection, repair = innermost.settled, _repair(innermost)
    return _nothing_good(bisection, repair) if bisection.window.good < 0 else _untestable(bisection, repair)


def _nothing_good(bisection: Bisection, repair: str | None) -> Finding:
    evidence, far_end, bad = bisection.evidence, bisection.line.commits[0], bisection.window.bad
    given = evidence.ends.good
    if bad:
        finding = _finding(bisection, NothingGood(_obstacle(bisection, bad - 1), repair), confidence=0)
        return replace(finding, output=evidence.output_of(far_end), unbuilt=(bisection.line.commits[bad - 1], far_end))
    if bisection.line.is_backwards and far_end == evidence.ends.tip:
        reason = NothingGood("not_fixed")
    elif given:
        reason = NothingGood("good_end_fails" if given.commit == far_end else "other_branch")
    else:
        reason = NothingGood("always_failed")
    return _finding(bisection, reason, confidence=0)


def _untestable(bisection: Bisection, repair: str | None) -> Finding:
    good, bad = window = bisection.window
    obstacles = tuple(dict.fromkeys(_obstacle(bisection, position) for position in (good + 1, bad - 1)))
    finding = _finding(bisection, Untestable(len(bisection.untestable_in(window)), obstacles, repair))
    return replace(finding, unbuilt=(bisection.line.commits[good + 1], bisection.line.commits[bad - 1]))


def _repair(bisection: Bisection) -> str | None:
    """The newer edge of the window is the first commit that can be judged again, so it has ended the stretch."""
    good, bad = bisection.window
    newer_edge, before_it = (good, good + 1) if bisection.line.is_backwards else (bad, bad - 1)
    if newer_edge < 0 or before_it < 0:  # the line ends there
        return None
    commit = bisection.candidates(bisection.window)[-1]
    last_obstacle = _obstacle(bisection, before_it)
    merges = {*bisection.line.merges, *bisection.evidence.trees.merges}
    is_new = commit not in merges and commit not in bisection.evidence.ends.carried.commits
    return commit if is_new and last_obstacle.kind in ("unbuildable", "other") else None


def _obstacle(bisection: Bisection, position: int) -> Obstacle:
    unrunnable = bisection.evidence.obstacle_to(bisection.line.commits[position])
    return unrunnable or Obstacle("other", bisection.measured[position].reason)


def _finding(
    bisection: Bisection, reason: Reason, window: Window | None = None, confidence: float | None = None
) -> Finding:
    good, bad = window = window or bisection.window
    if good < 0 and bisection.outer:  # the change may lie before this merge
        return _finding(bisection.outer, reason)
    confidence = bisection.confidence if confidence is None else confidence
    if good < 0:  # part of that window's probability is that no candidate made the change
        confidence *= 1 - float(bisection.prior[0] / bisection.prior[: bad + 1].sum())
    bracket = Bracket(
        bisection.candidates(window),
        confidence,
        _edge(bisection, good, "good") if good >= 0 else None,
        _edge(bisection, bad, "bad"),
        resolutions=() if isinstance(reason, Culprit) else resolutions_in(bisection),
    )
    return _in_the_whole_search(bisection, reason, bracket)


def _in_the_whole_search(bisection: Bisection, reason: Reason, bracket: Bracket) -> Finding:
    *outer, _ = levels = bisection.levels
    whole, bad = levels[0], levels[0].window.bad
    bracket = replace(
        bracket,
        confidence=bracket.confidence * prod(level.confidence for level in outer),
        fixed_in=_fixed_in(whole),
        merges=bisection.evidence.trees.merges,
        around=(whole.line.commits[bad - 1], whole.line.commits[bad]) if outer else None,
    )
    return Finding(reason, bracket, remarks=tuple(_remarks(levels)), stand_in=whole.reproduction.unvouched)


def _edge(bisection: Bisection, position: int, verdict: Verdict) -> Edge:
    tree, criterion = bisection.at(position), bisection.reproduction.criterion
    runs = bisection.evidence.runs_of(tree)
    numbers = criterion.numbers(runs)
    return Edge(
        bisection.line.commits[position],
        tree,
        bisection.measured.get(position, Tally()),
        bisection.overrules.get(position),
        median(numbers) if numbers else None,
        next((run.outcome.output for run in runs if criterion.judge(run).verdict == verdict), None),
    )


def _remarks(levels: Sequence[Bisection]) -> Iterator[Remark]:
    bisection = levels[0]
    evidence, snapshot, ends = bisection.evidence, bisection.evidence.snapshot, bisection.evidence.ends
    yield from bisection.reproduction.stand_ins
    if evidence.fails_on_anything(bad := bisection.line.commits[bisection.window.bad]) and evidence.recipe_works:
        yield FailsOnAnything(bad)
    on_trunk = bisection.reproduction.criterion.tally(evidence.runs_of(evidence.at(ends.tip)))
    if not snapshot.spec.seeks_fix and not ends.bad and on_trunk.verdict == "good":
        yield GoneOnTrunk(ends.tip)
    used = {level.line.commits[position] for level in levels for position in level.overrules}
    for commit, verdict in ends.overrule.items():
        is_confirming = (commit, verdict) == (bisection.reproduction.commit, "bad")
        is_passed_over = verdict == "skip" and commit in bisection.line.position
        if not (commit in used or is_confirming or is_passed_over):
            yield UnusedOverrule(commit)
    if evidence.conditions.configuration != snapshot.configuration:
        yield from [RicherBuilds(b.needs, snapshot.recipe.needs) for b in evidence.builds.built.values() if b.needs][:1]


def _fixed_in(bisection: Bisection) -> str | None:
    """The first release after the failing commit that passes. A few passes say little about a flaky failure."""
    if bisection.line.is_backwards or bisection.is_flaky:
        return None
    later = _later_releases(bisection)
    return bisection.releases.fixed_from(later[0].version) if later else None


def _later_releases(bisection: Bisection) -> Sequence[ReleaseTag]:
    tags = bisection.evidence.ends.releases
    if own := [index for index, tag in enumerate(tags) if tag.commit == bisection.reproduction.commit]:
        return tags[own[-1] + 1 :]
    places = {index: place for index, tag in enumerate(tags) if (place := bisection.place_of(tag)) is not None}
    if earlier := [index for index, place in places.items() if place < bisection.last]:
        return tags[earlier[-1] + 1 :]
    # Where the range holds no release, nothing shows on which side of it they lie.
    return tags[min(places) :] if places else ()
