"""A sample of the seeded worlds of `benchmarks.soundness`."""

import pytest

from app.planner import evidence as like_evidence
from benchmarks.soundness import falsehoods, live


@pytest.mark.parametrize("first", range(0, 400, 100))
def test_every_job_ends_and_says_nothing_false(first):
    lives = {seed: live(seed) for seed in range(first, first + 100)}
    assert not {seed: found for seed, life in lives.items() if (found := [*falsehoods(*life)])}
    assert sum(bool(outcome.conclusion.commit) for _, outcome in lives.values()) > 35


def test_the_worlds_catch_a_planner_that_mixes_nodes(monkeypatch):
    conditions = like_evidence.Conditions
    monkeypatch.setattr(like_evidence, "Conditions", lambda configuration, *_: conditions(configuration))
    assert any([*falsehoods(*live(seed))] for seed in range(100))
