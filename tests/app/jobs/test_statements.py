"""What a job says about its range, its ends, its waits and a fix is true."""

import pytest

from app.jobs.results import job_result
from app.jobs.submission import cancel
from app.queue import leases
from app.report.document import evidence
from tests.support.inline import InlineNode
from tests.support.projects import BAD, GOOD, UNBUILDABLE, gated, make_history

KERNEL_TIME = {"pattern": r"took (\d+)"}


@pytest.mark.parametrize("stop", ["cancel", "budget"])
def test_a_stopped_job_gives_the_range_that_its_progress_showed(node, repo, stop):
    commits = make_history(repo, [GOOD] * 43 + [BAD] * 21).commits
    job_id = node.submit(good=commits[0], bad="main", budget={"builds": 4 if stop == "budget" else 60})
    shown = node.until(job_id, lambda job: len(job.progress.verdicts) == 4).progress
    if stop == "cancel":
        cancel(node.service, job_id)
    found = node.finish(job_id).conclusion
    assert found.candidates == tuple(commits[shown.window[0] + 1 : shown.window[1] + 1])
    assert commits[43] in found.candidates
    assert f"with {shown.commits_left} candidate commits left." in found.summary
    assert "No good commit" not in found.summary
    assert 0.9 < found.confidence < 1


def test_a_bad_end_that_does_not_build_is_named_also_when_another_job_found_that(node, repo):
    commits = make_history(repo, [GOOD] * 9 + [UNBUILDABLE] * 3).commits
    for command in ("tool", "tool again"):
        found = node.bisect(good=commits[0], bad="main", command=command, budget={"attempts": 3}).conclusion
        assert found.kind == "not_reproduced"
        assert f"The bad end, {commits[11][:12]}, does not build (tool.sh: line 2: syntax error" in found.summary
        assert f"so {commits[8][:12]} became the bad end" in found.summary


def test_a_failure_just_before_the_commits_that_do_not_build_is_found(node, repo):
    commits = make_history(repo, [GOOD] * 8 + [BAD] + [UNBUILDABLE] * 3).commits
    found = node.bisect(good=commits[0], bad="main", symptom={"kind": "assertion", "message": "Width > 0"}).conclusion
    assert found.commit == commits[8]
    assert any("became the bad end" in note for note in found.notes)


def test_a_good_end_that_does_not_build_is_named(node, repo):
    commits = make_history(repo, [UNBUILDABLE] + ["echo 2"] * 3).commits
    found = node.bisect(good=commits[0], bad="main", budget={"attempts": 3}).conclusion
    assert f"The good end, {commits[0][:12]}, does not build" in found.summary


def test_a_job_says_what_it_waits_for(service, host, repo, home):
    def waiting_for(job_id):
        return job_result(service, job_id).waiting_for

    commits = make_history(repo, [GOOD, BAD], gated('rm "$CCACHE_DIR/kill" && kill -9 $$; true')).commits
    one, two = InlineNode(service, host), InlineNode(service, host)
    first = one.submit(good=commits[0], bad="main")
    assert waiting_for(first) is None
    one.until(first, lambda job: job.steps[-1].kind == "build")
    building = one.claim()
    second = two.finish(two.submit(good=commits[0], bad="main")).id
    assert waiting_for(second) == f"another job's build of {commits[1][:12]}"

    third = two.submit(good=commits[0], bad="main")
    two.retire()
    assert waiting_for(third) == "a free worker"

    (home / "ccache").mkdir()
    (home / "ccache/kill").touch()
    service.lease *= 1000  # the pause before a retry grows with it
    leases.report(service, building.lease, *one.perform(building))
    assert waiting_for(first) == "another attempt, after a fault of the machine"
    one.retire()
    assert waiting_for(third) == "a worker: none is running"


@pytest.mark.parametrize("job", [{}, {"metric": KERNEL_TIME}], ids=["wrong output", "a number"])
def test_the_fix_of_a_symptom_that_shows_only_against_a_good_commit(node, repo, job):
    right, wrong = "echo took 100", "echo took 200"
    commits = make_history(repo, [right] * 3 + [wrong] * 6 + [right] * 3).commits
    first = node.bisect(good=commits[0], bad=commits[5], budget={"attempts": 3}, **job)
    assert first.conclusion.commit == commits[3]
    assert node.go_on(first.id, find="fix").conclusion.commit == commits[9]


@pytest.mark.parametrize("wrong", [BAD, "echo wrong"], ids=["a crash", "wrong output"])
@pytest.mark.parametrize("bad", ["main", "main~1"])
def test_a_failure_that_trunk_has_is_not_fixed_yet(node, repo, wrong, bad):
    commits = make_history(repo, [GOOD] * 2 + [wrong] * 3).commits
    first = node.bisect(good=commits[0], bad=bad, budget={"attempts": 3})
    job = node.go_on(first.id, find="fix")
    assert (job.state, job.conclusion.kind) == ("finished", "no_good_revision")
    assert job.conclusion.summary.startswith("Not fixed yet")


def test_with_two_regressions_a_suspect_picks_one_and_a_revert_that_does_not_cure_is_a_doubt(node, repo):
    history = make_history(repo, [GOOD])
    spacing = "".join(f"# {line}\n" for line in range(9))
    states = [("true", "true"), (BAD, "true"), (BAD, "true"), (BAD, "true")]
    states = [(first, second, "false") for first, second in states] + [(BAD, "true", "true"), (BAD, BAD, "true")]
    for number, (first, second, skip_first) in enumerate(states):
        script = f"#!/bin/bash\nif ! {skip_first}; then\n{spacing}{first}\n{spacing}fi\n{spacing}{second}\n"
        history.commit(f"Change {number}", {"tool.sh": script} | ({} if number == 1 else {"stamp": f"# {number}\n"}))
    earlier, later = history.commits[2], history.commits[6]
    found = node.bisect(good=history.commits[0], bad="main", suspects=[earlier]).conclusion
    assert (found.commit, found.revert) == (earlier, "does_not_cure")
    assert any("casts doubt" in sentence for sentence in evidence(found))
    assert node.bisect(good=history.commits[5], bad="main").conclusion.commit == later
