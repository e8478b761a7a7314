"""Reverts and cherry-picks that a job applies to each commit, with real git and real builds."""

import pytest

from tests.support.forks import Fork
from tests.support.inline import InlineNode
from tests.support.projects import OTHER


@pytest.fixture
def fork(repo):
    return Fork(repo)


def hidden_culprit(fork, obstacle):
    """Returns the commit that starts a stretch with that obstacle, and the culprit inside it."""
    fork.on("main")
    breaking, _ = fork.on("main", "Break it", shared=obstacle), fork.on("main")
    culprit, _ = fork.on("main", bug="BUG=1"), fork.on("main")
    return breaking, culprit


@pytest.mark.parametrize("obstacle", ["if then", OTHER])
@pytest.mark.parametrize("field", ["revert", "cherry_pick"])
def test_offers_what_gets_past_a_stretch_and_then_names_the_commit_inside(fork, node, obstacle, field):
    breaking, culprit = hidden_culprit(fork, obstacle)
    if field == "revert":
        repair = fork.on("main", f"Undo\n\nThis reverts commit {breaking}.", shared="SHARED=0")
    else:
        repair = fork.on("main", shared="SHARED=mended")
    fork.on("main")
    first = node.bisect(good=fork.start, bad="main")
    carried = breaking if field == "revert" else repair
    assert (first.conclusion.kind, getattr(first.conclusion.to_carry, field)) == ("range", (carried,))
    assert carried[:12] in first.conclusion.advice

    end = node.go_on(first.id, **{field: carried[:12]}).conclusion
    assert (end.commit, getattr(end.carried, field)) == (culprit, (carried,))
    assert any(note.startswith(carried[:12]) and "each commit" in note for note in end.notes)


def test_a_conflict_at_the_bad_end_is_one_sentence_before_any_build(fork, node):
    breaking, _ = hidden_culprit(fork, "if then")
    fork.on("main", shared="SHARED=mended")
    job = node.bisect(good=fork.start, bad="main", build={"revert": breaking})
    assert (job.error.field, job.cost.builds) == ("build.revert", 0)
    assert f"reverting {breaking[:12]} conflicts in parts/shared" in job.error.message


def test_a_commit_on_no_branch_is_refused(fork, node):
    stray = fork.on("main")
    fork.git("reset", "--quiet", "--hard", "HEAD~")
    fork.on("main", bug="BUG=1")
    job = node.bisect(good=fork.start, bad="main", build={"cherry_pick": stray})
    assert (job.error.field, job.cost.builds) == ("build.cherry_pick", 0)
    assert "is on no branch or tag" in job.error.message


def test_carries_a_repair_from_another_of_the_operators_repositories(fork, open_service, host, home, tmp_path):
    _, culprit = hidden_culprit(fork, "if then")
    fork.git("clone", "--quiet", "--bare", ".", str(tmp_path / "behind.git"))
    repair = fork.on("main", shared="SHARED=0")
    with (home / "culprit.toml").open("a") as config:
        config.write(f'[projects.behind]\nrepo = "{tmp_path}/behind.git"\nrelease_channel = ""\n')
    job = InlineNode(open_service(), host).bisect(
        project="behind", good=fork.start, bad="main", build={"cherry_pick": repair}
    )
    assert job.conclusion.commit == culprit


def test_carries_into_the_commits_of_a_merge(fork, node):
    breaking, culprit = hidden_culprit(fork, "if then")
    merge = fork.merge()
    end = node.bisect(good=fork.patch, bad="fork", build={"revert": breaking}).conclusion
    assert (end.commit, end.merges, end.cause) == (culprit, (merge,), "upstream")


def test_names_a_commit_that_one_merge_brought_after_the_repair(fork, node):
    fork.on("main", shared="if then")
    fork.merge()
    before, _ = fork.on("fork"), fork.on("main", shared="SHARED=mended")
    culprit, _ = fork.on("main", half="HALF=1"), fork.on("main")
    merge = fork.merge()
    end = node.bisect(good=fork.patch, bad="fork").conclusion
    assert (end.commit, end.merges, end.good, end.bad) == (culprit, (merge,), before, merge)


def test_offers_the_repair_that_a_merge_brought(fork, node):
    fork.on("main", shared="if then")
    breaking, culprit = fork.merge(), fork.on("fork", bug="BUG=1")
    _, repair, _ = fork.on("main"), fork.on("main", shared="SHARED=mended"), fork.on("main")
    merge = fork.merge()
    first = node.bisect(good=fork.patch, bad="fork")
    end = first.conclusion
    assert (end.candidates, end.merges, first.progress.merges) == ((breaking, culprit, merge), (), ())
    assert end.to_carry.cherry_pick == (repair,)
    assert node.go_on(first.id, cherry_pick=repair).conclusion.commit == culprit


def test_the_offered_repair_may_conflict_before_the_merge(fork, node):
    _, culprit = hidden_culprit(fork, "if then")
    repair, _ = fork.on("main", shared="SHARED=mended"), fork.on("main")
    merge = fork.merge()
    first = node.bisect(good=fork.patch, bad="fork")
    assert first.conclusion.to_carry.cherry_pick == (repair,)
    end = node.go_on(first.id, cherry_pick=repair).conclusion
    assert (end.commit, end.merges) == (culprit, (merge,))


def test_says_how_to_go_on_where_the_merge_itself_is_the_repair(fork, node):
    fork.on("fork", shared="if then")
    fork.on("fork", bug="BUG=1")
    fork.on("main")
    fork.merge(shared="SHARED=mended")
    end = node.bisect(good=fork.patch, bad="fork").conclusion
    assert (end.kind, end.to_carry) == ("range", None)
    assert "the commit that broke the build reverted" in end.advice
