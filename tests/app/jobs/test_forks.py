"""Searches inside merges, with real git and real builds."""

import pytest

from app.report.document import document_of
from app.report.markdown import markdown_report
from app.report.slack import slack_message
from tests.support.forks import Fork
from tests.support.inline import InlineNode


@pytest.fixture
def fork(repo):
    return Fork(repo)


@pytest.fixture
def search(node, fork):
    return lambda **fields: node.bisect(**{"good": fork.patch, "bad": "fork"} | fields)


@pytest.mark.parametrize(("change", "cause"), [("BUG=1", "upstream"), ("HALF=1", "with_fork")])
def test_names_the_commit_that_a_merge_brought_and_whose_bug_it_is(fork, search, change, cause):
    fork.harmless("main", 2)
    before = fork.merge()
    fork.harmless("main", 2)
    culprit, _ = fork.on("main", change=change), fork.harmless("main", 2)
    merge, _ = fork.merge(), fork.on("fork")
    job = search()
    end = job.conclusion
    assert (end.kind, end.commit, end.merges, end.cause) == ("culprit", culprit, (merge,), cause)
    assert (end.good, end.bad, end.revert) == (before, merge, "cures")
    assert [(each.commit, each.commits, each.window) for each in job.progress.merges] == [(merge, 6, (2, 3))]
    for way_out in (" ".join(document_of(job).evidence), markdown_report(job), str(slack_message(job))):
        assert f"came in with the merge {merge[:12]}" in way_out.replace("`", "")


def test_goes_through_nested_merges_with_the_resolution_of_the_inner_one(fork, search):
    fork.on("fork", shared="SHARED=fork")
    fork.on("main", shared="SHARED=upstream")
    fork.on("main")
    culprit, _ = fork.on("main", half="HALF=1"), fork.on("main")
    fork.git("branch", "pull", "fork")
    inner = fork.merge(into="pull", shared="SHARED=both")
    fork.on("fork")
    outer = fork.merge("pull")
    end = search().conclusion
    assert (end.commit, end.merges, end.cause) == (culprit, (outer, inner), "with_fork")


def test_blames_the_merge_for_what_its_author_added(fork, search):
    fork.harmless("main", 3)
    merge = fork.merge(adapted="BUG=1")
    end = search().conclusion
    assert (end.commit, end.merges, end.cause) == (merge, (), "merge")


def test_a_commit_is_not_blamed_for_the_resolution_of_its_conflict(fork, search):
    fork.on("fork", shared="SHARED=fork")
    fork.on("main")
    conflicting, _ = fork.on("main", shared="SHARED=upstream"), fork.on("main")
    merge = fork.merge(shared="BUG=1")
    end = search().conclusion
    assert (end.kind, end.commit, end.candidates) == ("range", None, (conflicting, merge))
    assert "resolved the conflicts in parts/shared" in end.summary
    assert "By itself, without the merge, it passes." in end.notes
    assert end.advice.endswith(f"--remerge-diff {merge[:12]}")


def test_an_inner_merge_is_not_blamed_for_the_resolution_of_the_outer_one(fork, search):
    fork.on("fork", shared="SHARED=fork")
    fork.git("branch", "pull", fork.start)
    fork.on("main")
    inner = fork.merge(into="pull", shared="SHARED=pull")
    outer = fork.merge("pull", shared="BUG=1")
    end = search().conclusion
    assert (end.kind, end.candidates) == ("range", (inner, outer))
    assert "Merged anew, the commits that it brought do not fail." in end.notes


def test_a_bug_on_a_branch_of_the_fork_is_not_called_upstreams(fork, search):
    fork.git("branch", "pull", "fork")
    culprit, _ = fork.on("pull", half="HALF=1"), fork.on("fork")
    fork.merge("pull")
    end = search().conclusion
    assert end.commit == culprit
    assert any(note.endswith("So the bug is on the merged branch.") for note in end.notes)


def test_a_commit_is_not_said_to_be_unbuildable_when_its_parent_is(fork, search):
    fork.on("fork", zz="}", yy="{ :")
    fork.on("main", zz="}")
    culprit = fork.on("main", yy="{ :", bug="BUG=1")
    fork.merge()
    end = search().conclusion
    assert (end.commit, end.cause) == (culprit, None)
    assert any("cannot be held against its parent (does not build" in note for note in end.notes)


def test_a_range_inside_a_merge_names_what_was_run(fork, search):
    good, _ = fork.on("main"), fork.on("main", shared="if then")
    bad, _ = fork.on("main", shared="SHARED=0", half="HALF=1"), fork.on("main")
    fork.merge()
    summary = search().conclusion.summary
    assert f"{good[:12]} (merged) is good, and {bad[:12]} (merged) shows the failure" in summary


def test_a_commit_that_conflicts_is_named_if_it_fails_unmerged(fork, search):
    fork.on("fork", shared="SHARED=fork")
    culprit, _ = fork.on("main", shared="BUG=1"), fork.on("main")
    fork.merge(shared="SHARED=fork BUG=1")
    end = search().conclusion
    assert (end.commit, end.cause) == (culprit, "upstream")


def test_steps_around_conflicts_that_the_real_resolution_does_not_fit(fork, search):
    fork.on("fork", shared="SHARED=fork")
    good = fork.on("main")
    stretch = [fork.on("main", shared="SHARED=1"), fork.on("main", bug="BUG=1"), fork.on("main", shared="SHARED=2")]
    fork.on("main")
    merge = fork.merge(shared="SHARED=both")
    end = search().conclusion
    assert (end.kind, end.candidates, end.merges) == ("range", (*stretch, merge), (merge,))
    assert "merging it conflicts in parts/shared" in end.summary
    assert end.to_carry is None
    assert [info.commit for info in end.commits] == [stretch[0], stretch[-1], merge]
    assert f"'good' {good[:12]} and 'bad' {stretch[-1][:12]}" in end.advice
    assert search(good=good, bad=stretch[-1]).conclusion.commit == stretch[1]


def test_a_file_that_upstream_renames_keeps_the_forks_change(fork, search):
    lines = "".join(f"# line {number}\n" for number in range(20))
    fork.on("main", long=lines)
    fork.merge()
    fork.on("fork", long=f"{lines}PATCH=1", patch="")
    fork.git("checkout", "--quiet", "main")
    fork.git("mv", "parts/long", "parts/moved")
    fork.commit("Rename")
    culprit, _ = fork.on("main", half="HALF=1"), fork.on("main")
    fork.merge()
    assert search().conclusion.commit == culprit


def test_finds_the_fix_that_a_merge_brought(fork, search):
    fork.on("main", bug="BUG=1")
    broken = fork.merge()
    fork.on("main")
    fix, _ = fork.on("main", bug=""), fork.on("main")
    merge = fork.merge()
    end = search(find="fix", bad=broken, good="fork").conclusion
    assert (end.commit, end.merges, end.cause) == (fix, (merge,), "upstream")


def test_says_why_it_stays_outside_an_octopus_merge(fork, search):
    fork.git("branch", "third", fork.start)
    fork.on("third")
    fork.on("main", bug="BUG=1")
    merge = fork.merge("main third")
    end = search().conclusion
    assert end.commit == merge
    assert any("over two parents" in note for note in end.notes)


def test_an_upstream_commit_as_the_good_end_starts_the_search_just_before_its_merge(fork, search):
    for _ in range(2):
        fork.on("main")
        fork.merge()
    good, culprit = fork.on("main"), fork.on("main", bug="BUG=1")
    fork.git("tag", "llvmorg-17.0.1", good)
    fork.merge()
    job = search(good="17")
    assert (job.conclusion.commit, job.progress.commits) == (culprit, 2)


def test_refuses_upstreams_release_as_the_end_of_a_range_on_the_fork(fork, open_service, host, home):
    fork.git("tag", "llvmorg-18.1.0", fork.on("main"))
    merge = fork.merge()
    with (home / "culprit.toml").open("a") as config:
        config.write('trunk = "fork"\n')
    error = InlineNode(open_service(), host).bisect(good=fork.patch, bad="18").error
    assert (error.field, f"give {merge[:12]}" in error.message) == ("bad", True)


def test_a_second_project_with_the_same_history_builds_nothing(fork, open_service, host, home, tmp_path):
    fork.on("main")
    culprit, _ = fork.on("main", half="HALF=1"), fork.on("main")
    fork.merge()
    fork.git("clone", "--quiet", "--bare", ".", str(tmp_path / "copy.git"))
    with (home / "culprit.toml").open("a") as config:
        config.write(f'[projects.copy]\nrepo = "{tmp_path}/copy.git"\nrelease_channel = ""\n')
    node = InlineNode(open_service(), host)
    assert node.bisect(good=fork.patch, bad="fork").cost.builds
    # Its trunk is the default branch, although it has a `main` too.
    again = node.bisect(project="copy", good=fork.patch, bad="trunk")
    assert (again.conclusion.commit, again.cost.builds) == (culprit, 0)


def test_takes_the_users_verdicts_on_the_merge_and_inside_it(fork, node, search):
    skipped, culprit = fork.on("main"), fork.on("main", bug="BUG=1")
    merge, _ = fork.merge(), fork.on("fork")
    first = search(overrule={merge: "bad"})
    assert first.conclusion.commit == culprit
    end = node.go_on(first.id, overrule={skipped: "skip"}).conclusion
    assert (end.candidates, any("was not used" in note for note in end.notes)) == ((skipped, culprit), False)


def test_uses_the_resolution_of_one_conflict_in_a_file_before_upstream_has_caused_the_next(fork, search):
    def text(first, last):
        return "\n".join([f"FIRST={first}", *(f"# line {number}" for number in range(10)), f"LAST={last}"])

    fork.on("main", shared=text(0, 0))
    fork.merge()
    fork.on("fork", shared=text("fork", "fork"))
    fork.on("main", shared=text(1, 0))
    culprit = fork.on("main", half="HALF=1")
    fork.on("main", shared=text(1, 1))
    fork.merge(shared=text("both", "both"))
    assert search().conclusion.commit == culprit
