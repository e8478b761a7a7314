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
        markdown_report(found),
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
