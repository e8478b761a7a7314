"""The list of jobs and the nodes, as a team sees them."""

from datetime import timedelta

from bs4 import BeautifulSoup
from sqlalchemy import update

from app.builds.ahead import start_passes
from app.db.models import Node, TaskRecord, now
from app.jobs.results import read_logs
from app.jobs.submission import Origin, submit
from app.model.spec import Submission
from app.queue.sweeper import sweep
from app.tokens import create_token, find_token
from tests.app.web.test_pages import texts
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
