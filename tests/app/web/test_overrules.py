"""An overrule that cannot work is refused before anything is cancelled, and any can be withdrawn."""

import pytest

from app.errors import InputError
from app.jobs.listing import list_jobs
from app.jobs.results import job_result
from tests.support.pages import texts
from tests.support.projects import BAD, GOOD, UNBUILDABLE, make_history


@pytest.fixture
def commits(repo):
    return make_history(repo, [GOOD] * 5 + [BAD] * 4).commits


def overrule(client, job_id, commit, verdict):
    return client.post(f"/jobs/{job_id}/overrule/{commit}", data={"verdict": verdict})


def successor(answer):
    return answer.json()["location"].rpartition("/")[2]


@pytest.mark.parametrize(
    ("number", "verdict", "words"),
    [
        (7, "good", "is the bad end"),
        (1, "bad", "is the good end"),
        (2, "bad", "wrong order"),
        (8, "bad", "not among the commits"),
        (4, "withdraw", "no verdict on"),
    ],
)
def test_a_refusal_leaves_the_job_running(client, node, commits, number, verdict, words):
    job_id = node.submit(good=commits[1], bad=commits[7], overrule={commits[3]: "good"})
    node.until(job_id, lambda job: job.progress.commits_left)
    answer = overrule(client, job_id, commits[number], verdict)
    assert (answer.status_code, words in answer.text) == (422, True)
    assert [(job.id, job.state) for job in list_jobs(node.service).jobs] == [(job_id, "running")]


def test_a_verdict_is_withdrawn(client, node, commits):
    wrong = node.bisect(good=commits[0], bad="main", overrule={"main~6": "bad"})
    assert wrong.conclusion.commit == commits[2]
    assert "Withdraw" in client.get(f"/jobs/{wrong.id}").text
    assert node.finish(successor(overrule(client, wrong.id, commits[2], "withdraw"))).conclusion.commit == commits[5]
    for name in ("main~6", commits[2][:9].upper()):
        assert node.go_on(wrong.id, overrule={name: "withdraw"}).spec.overrule == {}


def test_verdicts_that_contradict_each_other_leave_a_way_on(client, node, commits):
    failed = node.bisect(good=commits[0], bad="main", overrule={commits[2]: "bad", commits[4]: "good"})
    assert "withdraw one" in failed.error.message
    assert f"/jobs/{failed.id}/overrule/{commits[2]}" in client.get(f"/jobs/{failed.id}").text
    assert node.finish(successor(overrule(client, failed.id, commits[2], "withdraw"))).conclusion.commit == commits[5]


def test_a_verdict_off_the_line_is_said_to_be_unused(node, commits):
    job = node.bisect(good=commits[3], bad="main", overrule={commits[1]: "bad"})
    assert job.conclusion.commit == commits[5]
    assert f"Your verdict on {commits[1][:12]} was not used" in " ".join(job.conclusion.notes)


def test_ends_in_the_wrong_order_are_refused_at_once(node, commits):
    job = node.bisect(good=commits[0], bad="main")
    with pytest.raises(InputError, match="does not lie on the good side"):
        node.go_on(job.id, good=commits[6], bad=commits[2])
    assert job_result(node.service, job.id).conclusion.commit == commits[5]


def test_only_verdicts_that_would_be_taken_are_offered(client, node, commits):
    job = node.bisect(good=commits[0], bad="main", overrule={commits[2]: "good", commits[3]: "good"})
    offered = {n: texts(client, f"/jobs/{job.id}", f"#commit-{commits[n]} button") for n in (2, 5, 8)}
    assert offered == {2: ["Skip it", "Withdraw yours"], 5: ["Call it good", "Skip it"], 8: ["Skip it"]}


def test_a_verdict_beyond_the_failing_commit_is_said_to_be_unused(node, repo):
    commits = make_history(repo, [GOOD, GOOD, BAD, BAD, UNBUILDABLE]).commits
    job = node.bisect(good=commits[0], bad="main", overrule={commits[4]: "bad"})
    assert job.conclusion.bad == commits[2]
    assert f"Your verdict on {commits[4][:12]} was not used" in " ".join(job.conclusion.notes)
