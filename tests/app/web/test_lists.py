"""The list of jobs and the nodes, as a team sees them."""

from datetime import timedelta
from urllib.parse import urlencode

import pytest
from bs4 import BeautifulSoup
from sqlalchemy import update

from app.builds.ahead import start_passes
from app.db.models import Job, Node, TaskRecord, now
from app.jobs.results import read_logs
from app.jobs.submission import Origin, submit
from app.model.result import Progress, Suspect
from app.model.submission import Submission
from app.notify.outbox import deliver
from app.notify.senders import configured_senders
from app.queue.sweeper import sweep
from app.tokens import create_token, find_token
from app.web import queries
from tests.support.pages import texts
from tests.support.projects import BAD, GOOD, make_history


def test_the_list_says_who_started_a_job_and_that_it_only_waits(service, node, client, repo):
    history = make_history(repo, [BAD, BAD, GOOD])
    node.bisect(title="Mended", find="fix", bad=history.commits[0], good="main")
    bob = find_token(service.db, create_token(service.db, "bob & co")).id
    submit(service, Submission.read({"command": "tool", "title": "Stalled"}, "The job"), Origin(bob))
    node.step()
    node.retire()
    assert texts(client, "/jobs", ".listed .state") == ["Waiting", "Fix found"]
    link = BeautifulSoup(client.get("/jobs").text, "html.parser").select_one(".figure a")
    assert link.text == "bob & co"
    assert texts(client, link["href"], "#count, .name, .why") == ["1 job", "Stalled", "For a worker: none is running"]
    assert not texts(client, "/jobs?submitter=ada", ".name")


def test_building_ahead_is_not_among_the_users_jobs(home, request):
    with (home / "culprit.toml").open("a") as config:
        config.write('[[builds.ahead]]\ncommand = "tool"\n')
    start_passes(request.getfixturevalue("service"))
    client = request.getfixturevalue("client")
    assert texts(client, "/nodes", "#queue .name") == ["Build ahead for tool"]
    assert texts(client, "/jobs", ".empty h2") == ["No jobs yet"]


def test_the_list_counts_and_leads_back_to_newer_jobs(node, client):
    for number in range(101):
        node.submit(title=str(number))

    def follow(address, label):
        return BeautifulSoup(client.get(address).text, "html.parser").find("a", string=label)["href"]

    last = follow(follow("/jobs", "Older jobs"), "Older jobs")
    assert texts(client, last, "#count, .name") == ["101 jobs", "0"]
    middle = follow(last, "Newer jobs")
    assert texts(client, middle, ".name") == [str(number) for number in range(50, 0, -1)]
    assert texts(client, follow(middle, "Newer jobs"), ".name")[0] == "100"


def test_a_worker_that_drains_or_dies_is_marked_and_leaves_a_trace(service, node, client, repo):
    history = make_history(repo, [GOOD, BAD])
    job_id = node.submit(good=history.commits[0], bad="main")
    node.until(job_id, lambda job: job.steps[-1].kind == "build")
    node.claim()

    def tile(**values):
        with service.db.write() as session:
            session.execute(update(Node).values(**values))
        return texts(client, "/nodes", "#nodes :is(.state, .hint)")

    assert tile(draining=True) == ["Draining", f"Build {history.commits[1][:12]}, begun just now"]
    assert tile(seen_at=now() - service.lease * 0.4)[0] == "Not answering"
    with service.db.write() as session:
        session.execute(update(TaskRecord).values(lease_expires=now() - timedelta(seconds=1), not_before=now()))
    sweep(service)
    assert any(f"{node.node.id} stopped answering" in piece.text for piece in read_logs(service, job_id))


def test_a_long_queue_starts_with_the_job_at_work_and_the_next_in_turn(service, node, client, monkeypatch):
    monkeypatch.setattr(queries, "_QUEUE_SHOWN", 3)
    for title in ("Old", "Older still", "Old too", "At work", "Next"):
        node.submit(title=title)
    with service.db.write() as session:
        session.execute(update(TaskRecord).where(TaskRecord.id <= 3).values(not_before=now() + timedelta(hours=1)))
    node.claim()
    assert texts(client, "/nodes", "#queue .name") == ["At work", "Next", "Old"]


def test_a_job_says_that_its_only_worker_drains_or_is_silent(service, node, client):
    node.submit()

    def row(**values):
        with service.db.write() as session:
            session.execute(update(Node).values(**values))
        return texts(client, "/jobs", ".listed :is(.state, .why)")

    name = node.node.id
    assert [len(texts(client, f"/jobs?show={show}", ".name")) for show in ("open", "failed")] == [1, 0]
    assert row(draining=False) == ["Starting", ""]
    assert row(draining=True) == ["Waiting", f"For another worker: {name} is draining, and takes no more work"]
    assert row(draining=False, seen_at=now() - service.lease * 0.4)[1] == f"For a worker: {name} has stopped answering"


@pytest.mark.parametrize("database", ["home", "production"])
def test_search_takes_quotes_tabs_and_a_suspects_hash(database, request):
    request.getfixturevalue(database)
    service, node, client = map(request.getfixturevalue, ("service", "node", "client"))
    title, suspect = "Cannot select in `llc`", "4521ab" * 6 + "cdef"
    job_id, _ = node.submit(title=title), node.submit(title="Another")
    with service.db.write() as session:
        session.get(Job, job_id).progress = Progress(suspect=Suspect(commit=suspect, base="b" * 40))
    for search in ('"cannot select"', "`select`", "“llc”", "select\tllc\r\n", suspect, suspect[:9].upper()):
        assert texts(client, f"/jobs?{urlencode({'search': search})}", ".name") == [title]
    assert not texts(client, "/jobs?search=bbbbbbbb", ".name")


def test_a_reduction_is_part_of_its_job(node_on, slack, monkeypatch, request):
    monkeypatch.setenv("CULPRIT_SLACK_WEBHOOK_URL", slack.webhook_url)
    node, client = node_on(GOOD, BAD), request.getfixturevalue("client")
    job = node.bisect(title="Wide fold", stop_after="releases", reduce=True)
    assert [later.state for later in job.follow_ups] == ["finished"]
    deliver(node.service, configured_senders(node.service.settings))
    assert (slack.requests, texts(client, "/jobs", ".name")) == (1, ["Wide fold"])
    node.go_on(job.id, only="reduce")
    assert texts(client, "/jobs", ".name") == ["Reduce: Wide fold", "Wide fold"]
