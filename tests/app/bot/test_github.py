import re
import threading
from datetime import timedelta
from itertools import pairwise

import httpx
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from fastapi.testclient import TestClient
from sqlalchemy import select, update

from app.application import create_application
from app.bot.responder import configured_bot
from app.db.github import BotRequest, BotTurn, BotWatch
from app.db.models import Job, now
from app.errors import InputError
from app.jobs.submission import cancel
from tests.support import projects
from tests.support.crashes import CRASHING_IR, CRASHING_OPT, RELEASES
from tests.support.github import LOST_REPLY, RATE_LIMIT, GitHub, outside_code
from tests.support.inline import InlineNode
from tests.support.projects import BAD, GOOD, make_history
from tests.support.releases import list_releases
from tests.support.servers import wait_until
from tests.support.slack import Slack

WEBHOOK = "/api/v1/github/webhook"
SOURCE = "```llvm\ndefine void @someone() #0 {\n  ret void\n}\n```\n"
REPORT = f"""Crashes for @someone, see #12345.
{SOURCE}
```
$ ~/build/bin/opt -passes=fold fold.ll
opt: /home/kim/Fold.cpp:3: void fold(): Assertion `Width > 0' failed.
```
"""


@pytest.fixture
def github(monkeypatch):
    with GitHub() as stand_in:
        for name, value in stand_in.environment.items():
            monkeypatch.setenv(name, value)
        yield stand_in


@pytest.fixture
def send(github, service):
    client = TestClient(create_application(service))
    return lambda event: client.post(WEBHOOK, **event)


def skip_waiting(service):
    with service.db.write() as session:
        session.execute(update(BotTurn).values(free_at=now()))
        session.execute(update(BotRequest).values(not_before=now()))


def work(service, times=3, bot=None):
    """By default with a new bot each time, as after a restart."""
    for _ in range(times):
        skip_waiting(service)
        (bot or configured_bot(service)).work()


def jobs(service):
    with service.db.read() as session:
        return session.scalars(select(Job).order_by(Job.created_at)).all()


def requests(service):
    with service.db.read() as session:
        return session.scalars(select(BotRequest).order_by(BotRequest.id)).all()


def was_down(service, **period):
    work(service, 1)
    with service.db.write() as session:
        session.execute(update(BotWatch).values(looked_at=now() - timedelta(**period)))


def test_a_signed_webhook_leads_to_the_culprit_on_github_and_slack(github, repo, start, monkeypatch):
    monkeypatch.setattr(projects, "CMAKE", projects.CMAKE.replace("bin/tool", "bin/opt"))
    commits = make_history(repo, [GOOD] * 3 + [BAD] * 2).commits
    with Slack() as slack:
        server = start("serve", "--port", 0, CULPRIT_SLACK_WEBHOOK_URL=slack.webhook_url)
        event = github.event(REPORT, f"Thanks!\r\n/bisect good={commits[0]} BAD = `main`\r\n")
        for outcome in ("accepted", "ignored: already received"):
            assert httpx.post(server.url + WEBHOOK, **event, timeout=60).json() == {"outcome": outcome}
        wait_until(lambda: slack.messages and re.search("Culprit found|### (?!Queued|Running)", str(github.said())))
        [comment], [message] = github.said(), slack.messages
    assert "### Culprit found" in comment and commits[3] in comment and commits[3][:12] in message["text"]
    assert "opt -passes=fold fold.ll" in comment and f"{server.url}/jobs/" in comment
    assert all(later - earlier >= 1 for (earlier, _), (later, _) in pairwise(github.writes))
    assert not any(re.search(r"@|#\d", outside_code(text)) for _, text in github.writes)
    assert github.token not in server.output and github.secret not in server.output


def test_only_a_persons_request_in_a_named_repository_is_stored(github, service, send):
    for event in (
        github.event(REPORT, "> /bisect\n\n```\n/bisect\n```\nor try /bisect\n\n/bisection"),
        github.event(REPORT, changes={"action": "edited"}),
        github.event(REPORT, changes={"repository": {"id": 2, "full_name": "someone/else"}}),
        github.event(REPORT, label="bug"),
        github.event(REPORT, sender="helper[bot]"),
        github.event(REPORT, pull_request={"url": "x"}),
    ):
        assert send(event).json()["outcome"].startswith("ignored")
    assert send(github.event(REPORT) | {"headers": github.event("another body")["headers"]}).status_code == 401
    assert send({"content": b"{}"}).status_code == 401
    assert send(github.event(REPORT, changes={"repository": None})).status_code == 422
    assert not requests(service)


def test_rights_are_asked_of_github(github, service, send, monkeypatch):
    for sender in ("passer-by", "triager", "deleted-user"):
        assert send(github.event(REPORT, sender=sender)).status_code == 202
    work(service)
    assert [request.state for request in requests(service)] == ["refused"] * 3
    assert not github.writes and not jobs(service)

    monkeypatch.setenv("CULPRIT_GITHUB_ROLE", "Triage")
    monkeypatch.setenv("CULPRIT_GITHUB_LABEL", "Needs-Bisection")
    event = github.event(REPORT, sender="triager", label="needs-bisection")
    assert [send(event).json()["outcome"] for _ in range(2)] == ["accepted", "ignored: already received"]
    work(service)
    assert len(jobs(service)) == len(github.said()) == 1


def test_a_role_that_cannot_be_checked_is_said_in_the_issue(github, service, send):
    github.has_push_access = False
    for sender in ("maintainer", "passer-by"):
        send(github.event(REPORT, sender=sender))
    work(service)
    [said] = github.said()
    assert "does not let the bot check your role" in said and "push access" in said and not jobs(service)
    github.has_push_access = True
    send(github.event(REPORT))
    work(service)
    [said] = github.said()
    assert "### Queued" in said and "your role" not in said


def test_the_bot_catches_up_on_what_it_missed_and_on_nothing_else(github, service, send, monkeypatch):
    monkeypatch.setenv("CULPRIT_GITHUB_LABEL", "needs-bisection")
    github.ask(REPORT, issue=1, ago=3600)
    work(service, 1)
    assert not requests(service)  # that was before there was a bot
    github.asked.clear()

    was_down(service, days=30)
    github.ask(REPORT, issue=1, ago=4 * 86_400)
    github.ask(REPORT, issue=2, ago=7200)
    github.ask(REPORT, issue=3, ago=7000, label="Needs-Bisection")
    delivered = [github.event(REPORT, issue=4, ago=6000), github.event(REPORT, issue=5, label="needs-bisection")]
    for event in delivered:
        send(event)
    for details in ({"sender": "passer-by"}, {"sender": "a[bot]"}, {"pull_request": {"url": "x"}}, {"label": "bug"}):
        github.ask(REPORT, issue=len(github.issues) + 1, ago=5000, **details)
    github.ask(REPORT, issue=20, ago=4000)
    del github.issues[20]
    github.ask(REPORT, issue=21, ago=4000)["comment"]["user"] = None
    for _ in range(120):
        github.ask(REPORT, "> /bisect", issue=22, ago=3000)
    github.stop()
    work(service, 1)  # a look that fails leaves the gap open
    github.start()
    work(service, 8)
    assert [request.issue for request in requests(service)] == [4, 5, 2, 3, 6]
    assert [issue for issue in github.issues if github.said(issue)] == [2, 3, 4, 5]
    assert len(jobs(service)) == len(github.writes) == 4


def test_a_request_that_is_found_late_does_not_undo_a_later_one(production, github, service, send):
    was_down(service, hours=1)
    github.ask(REPORT, "/bisect good=16", ago=600)
    send(github.event(REPORT, "/bisect good=17"))
    work(service)
    assert [request.state for request in requests(service)] == ["shown", "done"]
    assert [(job.spec.good, job.state) for job in jobs(service)] == [("17", "queued")]


def test_a_running_bot_looks_again_after_a_pause(github, service):
    work(service, 1, bot := configured_bot(service))
    github.ask(REPORT)
    work(service, 1, bot)
    assert not github.said()
    bot._next_look = 0
    work(service, 1, bot)
    assert "### Queued" in github.said()[0]


def test_one_comment_follows_the_conversation(github, service, send):
    def ask(comment, report=f"It crashes.\n{SOURCE}"):
        send(github.event(report, comment))
        work(service, 2)
        [said] = github.said()
        assert not re.search(r"/bisect|/cherry-pick", said) and "@" not in outside_code(said)
        return said, [job.state for job in jobs(service)]

    said, states = ask("/bisect", "It crashes.")
    assert "is missing" in said and states == []
    said, states = ask("/bisect good=17\n\n`opt -O2 a.ll`")
    assert "### Queued" in said and "good: `17` (the request)" in said and states == ["queued"]
    assert ask("/bisect good=17\n\n`opt -O2 a.ll`")[1] == ["queued"]
    said, states = ask('/bisect good="@someone /cherry-pick abc"\n\n`opt -O2 a.ll`')
    assert "is not a revision" in said and "### Queued" in said and states == ["queued"]
    assert "takes only" in ask("/bisect 17 18")[0]
    assert ask("/bisect good=16\n\n`opt -O2 a.ll`")[1] == ["cancelled", "queued"]

    cancel(service, jobs(service)[1].id)
    work(service, 1)
    assert "### Cancelled" in github.said()[0]


def test_the_comment_gives_the_releases_and_the_pass_and_later_the_smaller_input(github, home, open_service, host):
    list_releases(home, RELEASES)
    send = TestClient(create_application(service := open_service())).post
    send(WEBHOOK, **github.event(f"```llvm\n{CRASHING_IR}```\n`{CRASHING_OPT}` crashes.", "/bisect releases"))
    work(service)
    with service.db.write() as session:
        job = session.scalars(select(Job)).one()
        job.spec = job.spec.model_copy(update={"reduce": True})
    node = InlineNode(service, host)
    node.until(job.id, lambda job: job.conclusion)
    work(service)
    [said] = github.said()
    assert "### Releases tried" in said and "**bad**: 19.0.0" in said and "TriggerCrash" in said
    assert "llvm-reduce" not in said
    node.finish(job.id)
    work(service)
    assert "llvm-reduce took" in github.said()[0]


def test_an_outage_loses_nothing_and_doubles_nothing(github, service, send):
    github.stop()
    assert send(github.event(REPORT)).status_code == 202
    work(service, 2)
    github.start()
    github.comments |= {number: {"id": number, "issue": 7, "body": "Me too"} for number in range(120)}
    github.faults = [503, LOST_REPLY, 500]
    work(service, 5)
    assert len(jobs(service)) == 1 and not github.faults
    assert [text for text in github.said() if text != "Me too"] == [github.writes[-1][1]]


def test_a_rate_limit_pauses_every_issue_and_a_locked_one_holds_up_none(github, service, send):
    for issue in (1, 2):
        send(github.event(REPORT, issue=issue))
    github.faults = [RATE_LIMIT, (403, {}, {"message": "Unable to create comment because issue is locked."})]
    work(service, 1)
    with service.db.read() as session:
        assert (session.scalar(select(BotTurn.free_at)) - now()).total_seconds() > 10
    asked = len(github.requests)
    configured_bot(service).work()
    assert len(github.requests) == asked
    work(service)
    assert (len(github.said(1)), len(github.said(2))) == (0, 1)


def test_progress_is_paced_and_a_deleted_comment_stays_deleted(github, service, send, monkeypatch):
    def progress(state):
        with service.db.write() as session:
            session.execute(update(Job).values(state=state))
        work(service, 2)

    monkeypatch.setenv("CULPRIT_GITHUB_PROGRESS_SECONDS", "3600")
    send(github.event(REPORT))
    work(service, 1)
    progress("running")
    assert len(github.writes) == 1
    monkeypatch.setenv("CULPRIT_GITHUB_PROGRESS_SECONDS", "0")
    work(service)
    assert len(github.writes) == 2 and "### Running" in github.said()[0]
    github.comments.clear()
    progress("failed")
    assert not github.said()


def test_two_servers_do_nothing_twice(production, github, service, send, open_service):
    for issue in (1, 2):
        send(github.event(REPORT + "\0", issue=issue))
    bots, stop = [configured_bot(open_service()) for _ in range(3)], threading.Event()

    def serve(bot):
        while not stop.wait(0.1):
            bot.work()

    threads = [threading.Thread(target=serve, args=[bot]) for bot in bots]
    for thread in threads:
        thread.start()
    try:
        wait_until(lambda: github.said(2))
    finally:
        stop.set()
        for thread in threads:
            thread.join()
    assert len(jobs(service)) == len(github.writes) == 2
    assert sum("permission" in path for _, path, _ in github.requests) == 2


def test_an_app_renews_its_token(github, service, send, monkeypatch, tmp_path):
    key = rsa.generate_private_key(65537, 2048)
    pem = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    (tmp_path / "app.pem").write_bytes(key.private_bytes(*pem))
    monkeypatch.delenv("CULPRIT_GITHUB_TOKEN")
    monkeypatch.setenv("CULPRIT_GITHUB_APP_ID", github.app_id)
    monkeypatch.setenv("CULPRIT_GITHUB_APP_KEY_FILE", str(tmp_path / "app.pem"))
    github.app_public_key, github.tokens, bot = key.public_key(), {}, configured_bot(service)

    def tokens_for(issue):
        send(github.event(REPORT, issue=issue))
        work(service, 2, bot)
        assert github.said(issue)
        return len(github.tokens)

    assert tokens_for(1) == tokens_for(2) == 1
    github.tokens, github.token_seconds = dict.fromkeys(github.tokens, 0), 200  # revoked; the next ones are nearly over
    assert 1 < tokens_for(3) < tokens_for(4)

    github.ask(REPORT, issue=5)  # no event names the installation
    work(service, 1)
    assert github.said(5)

    (tmp_path / "app.pem").write_text("not a key")
    with pytest.raises(InputError, match="CULPRIT_GITHUB_APP_KEY_FILE"):
        configured_bot(service)


def test_a_bot_is_set_up_wholly_or_not_at_all(service, monkeypatch):
    assert configured_bot(service) is None
    assert TestClient(create_application(service)).post(WEBHOOK).status_code == 404
    monkeypatch.setenv("CULPRIT_GITHUB_WEBHOOK_SECRET", "secret")
    with pytest.raises(InputError, match="set CULPRIT_GITHUB_REPOSITORIES"):
        configured_bot(service)


def test_a_replys_reduced_case_is_among_the_jobs_readings(github, service, send):
    github.comments[1] = {"id": 1, "issue": 7, "user": {"login": "kim"}, "body": SOURCE.replace("someone", "reduced")}
    send(github.event(REPORT))
    work(service)
    assert "opt -passes=fold other1.ll" in [reading.command for reading in jobs(service)[0].spec.alternatives]
