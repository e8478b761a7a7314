"""The planner on simulated histories: never a wrong answer, and each lever does what it is there for."""

import random
from collections import Counter
from dataclasses import replace
from statistics import mean

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.criteria.failure import Failure
from app.model.builds.attempts import BuildAttempt
from app.model.builds.needs import infer_needs
from app.model.evidence import Observation, Provenance
from app.model.history import End, Ends, Line
from app.model.spec import Budget, JobSpec
from app.model.targets import Commit, Derived
from app.planner.findings import Finding
from app.planner.goals.build_ahead import Coverage, build_ahead
from app.planner.ordering.clues import Change, Clues, clues_of, likelihood
from app.planner.ordering.hints import Dependencies, Hints
from app.planner.planner import plan
from app.planner.snapshot import Timing
from tests.support.simulation import (
    BOTH_ENDS,
    COMPILE_ERROR,
    OUTCOMES,
    OWN,
    Farm,
    Setting,
    commit_at,
    index_of,
    simulate,
    snapshot_of,
    stored_build,
)

UNITS = [f"lib/File{number}.cpp" for number in range(1000)]
DEPENDENCIES = Dependencies.sample([[unit, "include/Wide.h"] for unit in UNITS])


def hints_for(length, wide=(), likely=(), factor=1000):
    """Each commit touches one source, or else the header that all include."""
    changes = [Change("", ["include/Wide.h" if index in wide else UNITS[index % 1000]]) for index in range(1, length)]
    hints = Hints.of(changes, Clues(), DEPENDENCIES)
    hints.likelihood[:] = [factor if index in likely else 1 for index in range(length)]
    return hints


def breaks_at(culprit):
    return lambda index: "bad" if index >= culprit else "good"


def commits_built(outcome):
    return [index_of(target) for target in outcome.built if isinstance(target, Commit)]


@st.composite
def histories(draw):
    kinds = st.sampled_from(["good", "bad", "good", "bad", "other", "unbuildable"])
    stretches = draw(st.lists(st.tuples(kinds, st.integers(1, 30)), max_size=6))
    line = ["good", *(kind for kind, count in stretches for _ in range(count)), "bad"]
    some = st.lists(st.integers(0, len(line) - 1), max_size=5, unique=True)
    reverts = draw(st.lists(st.sampled_from(["good", "bad", "other", "unbuildable", "conflicts"]), min_size=1))
    seconds, find = draw(st.lists(st.integers(1, 9), min_size=1)), draw(st.sampled_from(["regression", "fix"]))
    verdicts = line[::-1] if find == "fix" else line
    setting = Setting(
        hints_for(len(line), draw(some), draw(some), draw(st.sampled_from([1e-6, 30, 1e9]))),
        suspects=draw(some),
        stored=[index for index in draw(some) if verdicts[index] != "unbuildable"],
        nodes=draw(st.integers(1, 5)),
        reverting=lambda index, _: reverts[index % len(reverts)],
        seconds=lambda target: seconds[index_of(target) % len(seconds)],
    )
    return verdicts, BOTH_ENDS.model_copy(update={"find": find, "budget": Budget(builds=200)}), setting


@settings(max_examples=120, deadline=None, derandomize=True)
@given(histories())
def test_a_named_commit_is_a_real_change_and_a_range_holds_one(history):
    verdicts, spec, setting = history
    ran = []
    conclusion = simulate(len(verdicts), lambda index: ran.append(index) or verdicts[index], spec, setting).conclusion

    assert conclusion.kind in ("culprit", "range")
    candidates = [index_of(commit) for commit in conclusion.candidates]
    before, after = candidates[0] - 1, candidates[-1]
    assert candidates == list(range(before + 1, after + 1))
    assert (verdicts[before], verdicts[after]) == (("bad", "good") if spec.find == "fix" else ("good", "bad"))
    assert min(ran.count(before), ran.count(after)) >= 2
    assert (conclusion.commit == commit_at(after)) == (len(candidates) == 1)
    if set(verdicts) == {"good", "bad"}:
        assert conclusion.kind == "culprit"


@pytest.mark.parametrize("nodes", [1, 4])
def test_misleading_hints_do_not_move_the_answer_to_a_flaky_failure(nodes):
    for seed in range(5):
        luck = random.Random(seed)
        setting = Setting(hints_for(64, likely=[41], factor=1e9), nodes=nodes, reverting=lambda *_: "good")
        outcome = simulate(
            64, lambda index, luck=luck: "bad" if index >= 40 and luck.random() < 0.3 else "good", setting=setting
        )
        assert outcome.conclusion.commit == commit_at(40)


@pytest.mark.parametrize("find", ["regression", "fix"])
def test_a_right_suspect_takes_two_builds_beside_the_bad_end(find):
    behaviour = breaks_at(700) if find == "regression" else lambda index: "good" if index >= 700 else "bad"
    outcome = simulate(1000, behaviour, BOTH_ENDS.model_copy(update={"find": find}), Setting(suspects=[700]))
    assert outcome.conclusion.commit == commit_at(700)
    assert sorted(commits_built(outcome)[1:]) == [699, 700]


def test_a_wrong_suspect_costs_about_one_probe():
    def builds(**setting):
        return mean(simulate(300, breaks_at(at), setting=Setting(**setting)).cost.builds for at in range(5, 300, 20))

    assert builds(suspects=[100]) <= builds() + 1.25


@pytest.mark.parametrize(("cure", "kind", "commit"), [(150, "suspect", None), (None, "culprit", commit_at(150))])
def test_a_job_may_stop_at_a_cure_but_never_calls_that_the_culprit(cure, kind, commit):
    hints = hints_for(400, wide=range(3, 400, 10), likely=[50, 150, 250, 320, 390], factor=50)
    setting = Setting(hints, reverting=lambda index, _: "good" if index == cure else "bad")
    spec = BOTH_ENDS.model_copy(update={"stop_after": "suspect"})
    conclusion, cost, *_ = simulate(400, breaks_at(150), spec=spec, setting=setting)
    assert (conclusion.kind, conclusion.commit, conclusion.candidates) == (kind, commit, (commit_at(150),))
    assert (cost.builds == 1) == bool(cure)


@pytest.mark.parametrize(("revert", "most_builds"), [("good", 3), ("conflicts", 12), ("bad", 12)])
def test_a_revert_that_cures_leads_straight_to_the_commit_and_its_parent(revert, most_builds):
    hints = hints_for(400, wide=range(3, 400, 10), likely=[50, 150, 250, 320, 390], factor=50)
    setting = Setting(hints, reverting=lambda index, _: revert if index == 150 else "bad")
    outcome = simulate(400, breaks_at(150), setting=setting)
    assert outcome.conclusion.commit == commit_at(150)
    assert {149, 150} <= {*commits_built(outcome)}
    assert (outcome.cost.builds > 3) == (revert != "good")
    assert outcome.cost.builds <= most_builds


def test_four_nodes_take_fewer_rounds_and_drop_what_is_no_longer_needed():
    started = []
    one = simulate(4000, breaks_at(1234))
    four = simulate(4000, breaks_at(1234), setting=Setting(nodes=4))
    uneven = Setting(nodes=4, seconds=lambda target: started.append(target) or 1 + index_of(target) % 7)
    assert len(simulate(4000, breaks_at(1234), setting=uneven).built) < len(started) - 1
    assert four.seconds <= 0.6 * one.seconds


def test_many_nodes_do_not_mean_many_more_builds():
    one, many = (simulate(4000, breaks_at(1234), setting=Setting(nodes=nodes)).cost for nodes in (1, 32))
    assert many.build_cpu_seconds <= 2.5 * one.build_cpu_seconds


def test_a_trial_revert_that_does_not_cure_is_run_once():
    hints = hints_for(400, wide=range(3, 400, 10), likely=[50, 150, 250, 320, 390], factor=50)
    farm = Farm(breaks_at(150), Setting(hints, reverting=lambda index, _: "good" if index == 150 else "bad"))
    farm.bisect(400, BOTH_ENDS)
    runs = Counter(index_of(seen.target) for seen in farm.observations if isinstance(seen.target, Derived))
    assert runs.pop(150) > 3 and {*runs.values()} == {1}


def test_several_nodes_stay_within_the_budget_of_builds():
    spec = BOTH_ENDS.model_copy(update={"budget": Budget(builds=6)})
    outcome = simulate(4000, breaks_at(1234), spec, Setting(nodes=4))
    assert (outcome.conclusion.kind, outcome.cost.builds) == ("range", 6)
    assert commit_at(1234) in outcome.conclusion.candidates


@pytest.mark.parametrize("nodes", [1, 4])
def test_stored_commits_are_used_up_before_anything_is_built(nodes):
    outcome = simulate(1025, breaks_at(700), setting=Setting(stored=range(0, 1025, 64), nodes=nodes))
    assert all(640 < index < 704 for index in commits_built(outcome))


def test_jobs_on_like_ranges_choose_the_same_first_probe():
    firsts = {commits_built(simulate(length, breaks_at(10)))[1] for length in range(2000, 2040, 8)}
    assert len(firsts) <= 2


def test_the_time_left_follows_the_pace_of_the_builds_and_the_nodes():
    def seconds_left(seconds, slots=1):
        line = Line([commit_at(index) for index in range(1025)])
        good, bad = line.commits[0], line.commits[-1]
        ends = Ends(good=End(commit=good), bad=End(commit=bad), tip=bad)
        seen = Observation(Commit(bad), OUTCOMES["bad"], Provenance(toolchain="", configuration=OWN, node=""))
        known = {"observations": [seen] * 3, "builds": [stored_build(1024)], "timings": [Timing(seconds, 5)]}
        return plan(snapshot_of(BOTH_ENDS, ends, line, slots=slots, **known)).progress.seconds_left

    assert seconds_left(60) == pytest.approx(10 * 60, rel=0.05)
    assert seconds_left(600, slots=3) == pytest.approx(5 * 600, rel=0.05)


def test_building_ahead_goes_round_commits_that_do_not_build_and_blocks_that_are_stored():
    line = Line([commit_at(index) for index in range(35)])
    builds = [BuildAttempt(Commit(commit_at(index)), OWN, "node", error=COMPILE_ERROR) for index in (4, 10, 12, 14)]
    ends = Ends(good=None, bad=None, tip=line.commits[-1])
    snapshot = snapshot_of(BOTH_ENDS, ends, line, builds=[*builds, stored_build(17)], slots=9)
    assert [index_of(task.target) for task in build_ahead(snapshot, Coverage(every=8))] == [28, 6]


def test_every_commit_is_built_by_following_trunk_and_then_going_back_until_the_pass_is_old():
    line = Line([commit_at(index) for index in range(7)])
    ends = Ends(good=None, bad=None, tip=line.commits[-1])
    snapshot = snapshot_of(BOTH_ENDS, ends, line, builds=[stored_build(2), stored_build(3)], slots=9)
    assert [index_of(task.target) for task in build_ahead(snapshot, Coverage(every=1))] == [4, 5, 6, 1, 0]
    assert isinstance(build_ahead(replace(snapshot, hours=1), Coverage(every=1)), Finding)


CHANGES = {
    "dse": Change("Look through casts", ["llvm/lib/Transforms/Scalar/DeadStoreElimination.cpp"]),
    "hoist": Change("Merge locations", ["llvm/lib/Transforms/Scalar/GVNHoist.cpp"]),
    "tagged": Change("[InstCombine] Fold more", ["llvm/lib/Analysis/ValueTracking.cpp"]),
    "dwarf": Change("Emit more", ["llvm/lib/CodeGen/AsmPrinter/DwarfUnit.cpp"]),
    "nvptx": Change("Lower more", ["llvm/lib/Target/NVPTX/NVPTXISelLowering.cpp"]),
    "arm": Change("Lower more", ["llvm/lib/Target/ARM/ARMISelLowering.cpp"]),
    "runtime": Change("Map more", ["offload/src/omptarget.cpp"]),
    "docs": Change("Say more", ["llvm/docs/LangRef.rst"]),
}


@pytest.mark.parametrize(
    ("command", "failure", "likeliest"),
    [
        ("opt -passes='function(dse<fast>)' a.ll", None, "dse"),
        ("opt -S -gvn-hoist a.ll", None, "hoist"),
        ("opt -O2 a.ll", Failure("crash", "", pass_name="InstCombinePass"), "tagged"),
        ("llc a.ll", Failure("crash", "", frames=("llvm::DwarfUnit::addType",)), "dwarf"),
        ("opt -O2 a.ll", Failure("assertion", "x", file="GVNHoist.cpp"), "hoist"),
        ("llc -mtriple=nvptx64 a.ll", None, "nvptx"),
        ("clang -fopenmp --offload-arch=sm_80 a.c", None, "runtime"),
    ],
)
def test_clues_point_to_the_right_commit_and_rule_out_none(command, failure, likeliest):
    spec = JobSpec(command=command)
    built_from = {path for name, change in CHANGES.items() for path in change.paths if path.startswith("llvm/lib")}
    weights = likelihood([*CHANGES.values()], clues_of(spec, infer_needs(spec, {}), failure), built_from)
    by_name = dict(zip(CHANGES, weights, strict=True))
    assert max(by_name, key=by_name.get) == likeliest
    assert 0 < max(by_name["arm"], by_name["docs"]) < np.median(weights) / 10
