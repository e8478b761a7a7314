"""Servers and workers as an operator starts them."""

import json
import logging
import signal

import httpx
from sqlalchemy import select

from app.db.models import Job, TaskRecord
from app.jobs.results import job_result
from app.settings import load_settings
from app.tokens import create_token, live_tokens
from culprit.client import Client
from culprit.logs import log_to_stderr
from tests.support.processes import culprit
from tests.support.projects import BAD, GOOD, make_history
from tests.support.servers import wait_until


def test_a_job_goes_through_two_servers_and_two_workers_to_one_message(production, service, start, slack, repo):
    history, secret = make_history(repo, [GOOD] * 9 + [BAD] * 7), create_token(service.db, "tester")
    serve = ["serve", "--port", 0, "--no-worker"]
    servers = [start(*serve, CULPRIT_SLACK_WEBHOOK_URL=slack.webhook_url) for _ in range(2)]
    workers = [start("worker") for _ in range(2)]
    names = [worker.says(r"Worker (\S+) is ready")[1] for worker in workers]
    slack.faults = [429]
    with Client(servers[0].url, secret) as first, Client(servers[1].url, secret) as second:
        job = second.wait(first.submit(command="tool", good=history.commits[0], bad="main")["id"])
    wait_until(lambda: job_result(service, job["id"]).deliveries[0].state == "sent")
    with service.db.read() as session:
        assert session.get(Job, job["id"]).commit == job["conclusion"]["commit"] == history.commits[9]
        assert set(session.scalars(select(TaskRecord.node).where(TaskRecord.state == "done"))) <= set(names)
    for process in servers + workers:
        process.stop()
        assert process.popen.returncode == 0
    (message,) = slack.messages
    assert message["text"] == f"Culprit found: {history.commits[9][:12]} Change 9 (Culprit demo)"
    assert f"/jobs/{job['id']}|" in json.dumps(message)

    output = "".join(process.output for process in servers + workers)
    records = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
    assert {"app.jobs.submission", "workers.node", "app.notify.outbox"} <= {
        record["logger"] for record in records if record.get("job") == job["id"]
    }
    assert all(word not in output for word in (secret, "hook-secret", "Traceback"))


def test_a_restarted_server_sends_once_and_keeps_one_sign_in_link(service, start, slack):
    def serve():
        server = start("serve", "--port", 0, CULPRIT_SLACK_WEBHOOK_URL=slack.webhook_url)
        return server, server.says(r"sign-in#(\S+)")[1]

    slack.stop()
    server, first = serve()
    with Client(server.url, first) as client:
        job_id = client.submit(command="tool", good="v1", bad="v2")["id"]  # fails: there is no repository
    wait_until(lambda: any(delivery.error for delivery in job_result(service, job_id).deliveries))
    server.stop()
    slack.start()
    server, second = serve()
    wait_until(lambda: slack.messages)
    answers = [httpx.get(f"{server.url}/metrics", headers={"Authorization": f"Bearer {s}"}) for s in (first, second)]
    server.popen.send_signal(signal.SIGUSR1)
    assert server.popen.wait(120) == 0
    assert [answer.status_code for answer in answers] == [401, 200]
    assert len(live_tokens(service.db)) == len(slack.messages) == 1
    assert job_result(service, job_id).deliveries[0].state == "sent"


def test_a_drained_worker_finishes_its_step_and_takes_no_other(api, start, repo):
    history = make_history(repo, [GOOD, BAD])
    worker, job_id = start("worker"), api.submit(command="sleep 3; tool", good=history.commits[0], bad="main")

    def runs(state):
        return [step.id for step in job_result(api.service, job_id).steps if (step.kind, step.state) == ("run", state)]

    (running,) = wait_until(lambda: runs("running"))
    worker.popen.send_signal(signal.SIGUSR1)
    assert worker.popen.wait(120) == 0
    assert running in runs("done")
    job = job_result(api.service, job_id)
    assert (job.state, job.waiting_for) == ("running", "a worker: none is running")


def test_tokens_are_created_listed_and_revoked(api):
    created = culprit("token", "create", "nightly", "--scope", "Read", "--open-jobs", 5)
    http = api.with_secret(created.stdout.removesuffix("\n"))
    assert (http.get("/jobs").status_code, http.post("/jobs").status_code) == (200, 403)
    name, _date, *rest = culprit("token", "list").stdout.splitlines()[1].split()
    assert (name, rest) == ("nightly", ["read", "open_jobs=5"])
    assert culprit("token", "revoke", "nightly").returncode == 0
    assert http.get("/jobs").status_code == 401


def test_a_secret_that_an_exception_quotes_is_not_logged(service, monkeypatch, capsys):
    secrets = ["xoxb-1234-abcd", create_token(service.db, "tester"), "p4ss@word"]
    monkeypatch.setenv("CULPRIT_SLACK_BOT_TOKEN", secrets[0])
    monkeypatch.setattr(logging.root, "handlers", [])
    log_to_stderr(load_settings())
    error = ValueError("{} {} redis://:{}@broker/0".format(*secrets))
    logging.getLogger("library").error("It failed", exc_info=error, extra={"job": "abc"})
    record = json.loads(capsys.readouterr().err)
    assert record["traceback"] == "ValueError: [secret] [secret] redis://[secret]@broker/0"
    assert (record["level"], record["message"], record["job"]) == ("ERROR", "It failed", "abc")
    assert "time" in record
