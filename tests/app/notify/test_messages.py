import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Event

import pytest
from sqlalchemy import select, update

from app.db.models import Job, Outbox, now
from app.errors import InputError
from app.jobs.results import job_result
from app.jobs.resuming import Changes, resume
from app.jobs.submission import Origin, cancel, submit
from app.jobs.transition import advance
from app.model.history import CommitInfo
from app.model.result import Conclusion, Problem
from app.model.submission import Submission
from app.notify.outbox import _CLAIM, deliver
from app.notify.senders import configured_senders
from app.notify.slack import _CLIENT, tell_slack
from app.settings import Settings
from app.tokens import create_token, find_token
from culprit.client import verify_callback
from tests.support.servers import wait_until
from tests.support.stand_in import StandIn

SECRET = "callback-secret-9f86d081"


class Receiver(StandIn):
    def __init__(self):
        self.requests, self.replies = [], []
        super().__init__()

    def answer(self, path, headers, body):
        self.requests.append((headers, body))
        return self.replies.pop(0) if self.replies else (200, {}, "")


@pytest.fixture
def receiver(monkeypatch):
    with Receiver() as receiver:
        monkeypatch.setenv("CULPRIT_CALLBACK_SECRET", SECRET)
        monkeypatch.setenv("CULPRIT_CALLBACK_HOSTS", f" CI.example.org, {receiver.url}")
        yield receiver


@pytest.fixture
def webhook(slack, monkeypatch):
    monkeypatch.setenv("CULPRIT_SLACK_WEBHOOK_URL", slack.webhook_url)


@pytest.fixture
def bot(slack, monkeypatch):
    for name, value in (slack.bot_environment | {"CULPRIT_SLACK_CHANNEL": "#bisections"}).items():
        monkeypatch.setenv(name, value)


def queued(service, **fields):
    return submit(service, Submission.read({"command": "tool"} | fields, "The job"), Origin())


def failed(service, **fields):
    def fail(_session, job):
        job.state, job.error = "failed", Problem(kind="machine", message="The disk is full.")

    advance(service, job_id := queued(service, **fields), fail)
    return job_id


def attempt(service, job_id, *, hurry=False):
    """One round of the outbox, and the job's delivery after it."""
    if hurry:
        with service.db.write() as session:
            session.execute(update(Outbox).values(not_before=now()))
    deliver(service, configured_senders(service.settings))
    (delivery,) = job_result(service, job_id).deliveries
    return delivery


@pytest.mark.parametrize("way", ["webhook", "bot"])
def test_an_outage_delays_a_message(request, slack, open_service, way):
    request.getfixturevalue(way)
    service = open_service()
    job_id, slack.faults = failed(service), [500, 503]
    slack.stop()
    delivery = attempt(service, job_id)
    assert (delivery.state, delivery.error) == ("pending", "Slack cannot be reached (URLError).")
    slack.start()
    assert [attempt(service, job_id, hurry=True).state for _ in range(4)] == ["pending", "pending", "sent", "sent"]
    assert [message["text"] for message in slack.messages] == ["Failed: The disk is full."]


@pytest.mark.parametrize("way", ["webhook", "bot"])
def test_a_burst_waits_as_long_as_slack_asks(request, slack, open_service, way):
    request.getfixturevalue(way)
    service, slack.faults = open_service(), [429]
    ids = [failed(service, title=f"Job {number}") for number in range(3)]
    start = time.monotonic()
    attempt(service, ids[0])
    assert slack.requests == 1  # the others did not even try
    wait_until(lambda: attempt(service, ids[-1]).state == "sent")
    assert [message["blocks"][0]["text"]["text"] for message in slack.messages] == [
        f"Failed: Job {n}" for n in range(3)
    ]
    assert slack.requests <= 1 + 1 + time.monotonic() - start + 3


@pytest.mark.parametrize("way", ["webhook", "bot"])
def test_a_message_without_an_answer_is_repeated_once_and_late(request, slack, open_service, way, monkeypatch):
    request.getfixturevalue(way)
    assert 60 <= _CLIENT["timeout"] <= _CLAIM.total_seconds() / 3
    monkeypatch.setitem(_CLIENT, "timeout", 1)
    job_id = failed(service := open_service())
    slack.prompt.clear()
    assert attempt(service, job_id).error == "Slack took the message and did not answer; it may have been posted."
    with service.db.read() as session:
        assert session.scalar(select(Outbox.not_before)) > now() + timedelta(minutes=5)
    assert [attempt(service, job_id, hurry=True).state for _ in range(2)] == ["failed", "failed"]
    slack.prompt.set()
    wait_until(lambda: slack.requests == 2)


def test_a_bot_posts_in_the_jobs_channel_and_tells_of_a_wrong_one(bot, slack, service):
    *_, archived, unknown = (failed(service, slack_channel=name) for name in (None, "offload", "#old", "#nowhere"))
    assert attempt(service, archived).error == "Slack answered is_archived."
    assert attempt(service, unknown, hurry=True).state == "failed"
    assert [message["channel"] for message in slack.messages] == ["#bisections", "offload"]
    assert slack.requests == 4


def test_a_webhook_cannot_choose_a_channel(webhook, service):
    with pytest.raises(InputError, match="CULPRIT_SLACK_BOT_TOKEN"):
        queued(service, slack_channel="#offload")


@pytest.mark.parametrize(
    ("kind", "heading"),
    [
        ("culprit", "Culprit found"),
        ("range", "Narrowed to a range"),
        ("not_reproduced", "Not reproduced"),
        ("no_good_revision", "No good revision"),
        ("inconclusive", "Inconclusive"),
    ],
)
def test_each_conclusion_is_told_and_foreign_text_stays_text(webhook, slack, service, kind, heading):
    foreign = "<!channel> <https://example.org|a> *b* & " * 200
    commit = CommitInfo(commit="a" * 40, subject=foreign, author="<@U123>", date="2024-01-01")
    fields = {"commit": commit.commit if kind == "culprit" else None, "commits": [commit], "notes": [foreign]}
    ended = {"state": "finished", "conclusion": Conclusion(kind=kind, summary=foreign, **fields)}
    tell_slack(service.settings, job_result(service, queued(service, title=foreign[:300])).model_copy(update=ended))
    (message,) = slack.messages
    assert message["text"].startswith(f"{heading}: {'a' * 12 if kind == 'culprit' else '&lt;!channel'}")
    assert not re.search('[<>]|mrkdwn",', json.dumps(message))
    assert ("a" * 40) in json.dumps(message)


def test_a_callback_is_signed_and_tried_again(receiver, service):
    job_id, receiver.replies = failed(service, callback=f"{receiver.url}/done"), [(503, {}, "")]
    assert [attempt(service, job_id, hurry=True).state for _ in range(3)] == ["pending", "sent", "sent"]
    _, (headers, body) = receiver.requests
    assert verify_callback(SECRET, headers, body)["id"] == job_id
    for forged in [("other", headers, body), (SECRET, headers, body + b" "), (SECRET, {}, body)]:
        with pytest.raises(ValueError, match="signature"):
            verify_callback(*forged)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(ValueError, match="too old"):
        patch.setattr(time, "time", lambda: int(headers["X-Culprit-Timestamp"]) + 301)
        verify_callback(SECRET, headers, body)


def test_a_callback_is_given_up_after_three_days(receiver, service):
    job_id, receiver.replies = failed(service, callback=receiver.url), [(503, {}, "")]
    with service.db.write() as session:
        session.execute(update(Job).values(finished_at=now() - timedelta(days=4)))
    assert attempt(service, job_id).state == "failed"


def test_a_cancellation_reaches_the_callback_but_not_slack(receiver, webhook, service):
    cancel(service, job_id := queued(service, callback=receiver.url))
    cancel(service, job_id)
    assert attempt(service, job_id).channel == "callback"
    assert [json.loads(body)["state"] for _, body in receiver.requests] == ["cancelled"]


def test_a_callback_follows_no_redirect(receiver, service):
    with Receiver() as elsewhere:
        receiver.replies = [(307, {"Location": elsewhere.url}, "")]
        assert attempt(service, failed(service, callback=receiver.url)).state == "failed"
    assert elsewhere.requests == []


def test_a_callback_needs_an_allowed_origin(receiver, service):
    """Nothing is delivered here."""
    for url in ("https://ci.example.org", "https://CI.example.org:443/a?b=c"):
        assert job_result(service, queued(service, callback=url)).spec.callback == url
    for url in (
        "http://ci.example.org/",
        "https://ci.example.org:8443/",
        "https://ci.example.org.other.example/",
        "https://ci.example.org@other.example/",
        "https://ci.example.org\\@other.example/",
        "https://user:password@ci.example.org/",
    ):
        with pytest.raises(InputError, match="CULPRIT_CALLBACK_HOSTS"):
            queued(service, callback=url)


def test_a_host_that_is_no_longer_allowed_is_not_called(receiver, service):
    job_id, service.settings.callback_hosts = failed(service, callback=receiver.url), ()
    assert (attempt(service, job_id).state, receiver.requests) == ("failed", [])


def test_another_token_does_not_inherit_a_callback(receiver, service):
    job_id, token = queued(service, callback=receiver.url), find_token(service.db, create_token(service.db, "other"))
    assert job_result(service, resume(service, job_id, Changes(), Origin())).spec.callback == receiver.url
    assert job_result(service, resume(service, job_id, Changes(), Origin(token.id))).spec.callback is None


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("CALLBACK_HOSTS", "ci.example.org", "needs CULPRIT_CALLBACK_SECRET"),
        ("SLACK_CHANNEL", "#offload", "needs CULPRIT_SLACK_BOT_TOKEN"),
        ("SLACK_WEBHOOK_URL", "hooks.example.org/secret", "must start with https"),
        ("SLACK_API_URL", "slack.example.com/api/", "must be an address"),
        *(
            ("URL", url, "CULPRIT_URL is wrong")
            for url in ("bisect.example.com", "localhost:8000", "http:///jobs", "http://a/?b")
        ),
    ],
)
def test_half_a_setting_is_refused(monkeypatch, name, value, message):
    monkeypatch.setenv(f"CULPRIT_{name}", value)
    with pytest.raises(InputError, match=message) as refusal:
        Settings.read()
    assert value not in str(refusal.value)


@pytest.mark.parametrize("url", ["https://example.org/~culprit/", "HTTP://[::1]:8000", "http://kim:word@bisect_1"])
def test_links_start_with_the_servers_address(monkeypatch, open_service, url):
    monkeypatch.setenv("CULPRIT_URL", url)
    job_id = queued(service := open_service())
    assert job_result(service, job_id).url == f"{url.rstrip('/')}/jobs/{job_id}"


def test_a_proxys_page_is_no_delivery(receiver, monkeypatch, open_service):
    monkeypatch.setenv("CULPRIT_SLACK_WEBHOOK_URL", receiver.url)
    job_id = failed(service := open_service())
    receiver.replies = [(200, {}, "<html>Sign in to use the network</html>"), (200, {}, "ok")]
    delivery = attempt(service, job_id)
    assert (delivery.state, "such as a proxy" in delivery.error) == ("pending", True)
    assert attempt(service, job_id, hurry=True).state == "sent"


@pytest.mark.parametrize("way", ["webhook", "bot"])
def test_a_message_whose_connection_drops_is_repeated_once(request, slack, open_service, way, monkeypatch):
    def take_and_drop(*_):
        slack.requests += 1
        raise ConnectionAbortedError

    request.getfixturevalue(way)
    monkeypatch.setattr(slack, "answer", take_and_drop)
    job_id = failed(service := open_service())
    assert [attempt(service, job_id, hurry=True).state for _ in range(3)] == ["pending", "failed", "failed"]
    assert slack.requests == 2


def test_a_message_that_hangs_holds_up_no_other(webhook, service, monkeypatch):
    monkeypatch.setattr("app.notify.outbox._HEAD_START_SECONDS", 0.1)
    hung, later, answered = failed(service), failed(service), Event()
    with ThreadPoolExecutor(2) as threads:
        deliver(service, {"slack": lambda job: job.id == hung and answered.wait(120)}, threads=threads)
        wait_until(lambda: job_result(service, later).deliveries[0].state == "sent")
        assert job_result(service, hung).deliveries[0].state == "pending"
        answered.set()
    assert job_result(service, hung).deliveries[0].state == "sent"
