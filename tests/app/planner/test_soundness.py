"""A sample of the seeded worlds of `benchmarks.soundness`."""

import pytest

from app.planner import evidence
from app.planner.commits import conclude, reproduce
from app.planner.releases.survey import Survey
from app.planner.releases.verdicts import Verdicts
from tests.support.worlds.seeds import world_of


def falsehoods_in(seeds):
    worlds = (world for world in map(world_of, seeds) if not world.is_flaky)
    return (falsehood for world in worlds for falsehood in world.play()[1])


@pytest.mark.parametrize("first", range(0, 400, 100))
def test_every_job_ends_and_says_nothing_false(first):
    played = {seed: world_of(seed).play() for seed in range(first, first + 100)}
    assert not {seed: found for seed, (_, found) in played.items() if found and not world_of(seed).is_flaky}
    conclusions = [outcome.conclusion for outcome, _ in played.values() if outcome.conclusion]
    assert sum(bool(each.commit) for each in conclusions) > 15
    assert sum(bool(each.merges) for each in conclusions) > 5
    assert sum("A regression" in each.summary for each in conclusions) > 3


CONDITIONS = evidence.Conditions


@pytest.mark.parametrize(
    ("owner", "name", "careless"),
    [
        pytest.param(evidence, "Conditions", lambda configuration, *_: CONDITIONS(configuration), id="mixes nodes"),
        pytest.param(reproduce, "_is_known_failure", lambda *_: True, id="trusts a stand-in"),
        pytest.param(conclude, "differs_by_its_commit", lambda _: True, id="blames a commit for its resolution"),
        pytest.param(conclude, "cause_of", lambda _: "upstream", id="blames upstream unseen"),
        pytest.param(Survey, "_doubt", lambda *_: None, id="learns any error"),
        pytest.param(Verdicts, "_why_not_good", lambda *_: None, id="lets a guess judge"),
        pytest.param(Verdicts, "fixed_from", lambda _, version: version, id="ignores newer releases"),
    ],
)
def test_the_worlds_catch_a_planner_that(monkeypatch, owner, name, careless):
    monkeypatch.setattr(owner, name, careless)
    assert any(falsehoods_in(range(900)))
