"""A commit whose revert cures the failure is told of at once, and never as the culprit."""

import pytest

from app.notify.outbox import deliver
from app.notify.senders import configured_senders
from app.report.markdown import markdown_report
from culprit import progress
from tests.support.suspects import job_with_a_cheap_culprit


@pytest.fixture
def job(repo, monkeypatch):
    return job_with_a_cheap_culprit(repo, monkeypatch)


@pytest.fixture
def webhook(slack, monkeypatch):
    monkeypatch.setenv("CULPRIT_SLACK_WEBHOOK_URL", slack.webhook_url)


def test_a_suspect_shows_while_the_search_goes_on(webhook, slack, node, job):
    found = node.until(node.submit(**job), lambda found: found.progress.suspect)
    deliver(node.service, configured_senders(node.service.settings))
    told = [
        markdown_report(found).replace("`", ""),
        *(str(line) for _, line in progress._verdicts(found)),
        *(m["text"] for m in slack.messages),
    ]
    assert sum(f"{job['suspects'][0][:12]} is a suspect" in line for line in told) == 3
    assert (found.cost.builds, node.finish(found.id).conclusion.commit) == (1, job["suspects"][0])


def test_a_job_that_stopped_at_a_suspect_goes_on_to_the_culprit(node, job):
    stopped = node.bisect(**job, stop_after="suspect")
    end = stopped.conclusion
    assert (end.kind, end.commit, end.commits[0].subject, stopped.cost.builds) == ("suspect", None, "Narrow widths", 1)
    assert node.go_on(stopped.id, stop_after="commit").conclusion.commit == job["suspects"][0]


def test_a_job_that_stops_at_a_suspect_tells_slack_once(webhook, slack, node, job):
    job_id = node.submit(**job, stop_after="suspect")
    while node.step():
        deliver(node.service, configured_senders(node.service.settings))
    assert [message["text"].partition(":")[0] for message in slack.messages] == ["Suspect found"]
    assert [delivery.channel for delivery in node.finish(job_id).deliveries] == ["slack"]


def test_the_news_of_a_suspect_that_never_went_out_is_not_shown_as_sent(webhook, slack, node, job):
    job_id = node.bisect(**job).id
    deliver(node.service, configured_senders(node.service.settings))
    states = {delivery.channel: delivery.state for delivery in node.finish(job_id).deliveries}
    assert (states, len(slack.messages)) == ({"slack-suspect": "dropped", "slack": "sent"}, 1)
