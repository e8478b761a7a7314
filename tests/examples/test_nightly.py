"""The recipe for a red CI run, from lit's log to the comment and to Slack."""

import json
import os
import subprocess
import sys

import pytest

from app.notify.outbox import deliver
from app.notify.senders import configured_senders
from tests.support.github import Site
from tests.support.lit_tree import TREE
from tests.support.projects import make_history, tool_files
from tests.support.servers import wait_until

LOG = """-- Testing: 4 tests, 2 workers --\r
2027-01-01T02:00:00Z FAIL: LLVM :: CodeGen/a.ll (1 of 4)\r
FAIL: LLVM :: CodeGen/b.ll (2 of 4)\r
FAIL: LLVM :: CodeGen/c.ll (3 of 4)\r
FAIL: LLVM-Unit :: ADT/./ADTTests/1/4 (4 of 4)\r
"""


class Comments(Site):
    def reply(self, method, path, headers, body):
        self.pages[path] = json.loads(body)["body"]
        return 201, {}, {}


@pytest.fixture
def told(slack, monkeypatch):
    monkeypatch.setenv("CULPRIT_SLACK_WEBHOOK_URL", slack.webhook_url)
    return slack


def test_tests_that_one_commit_broke_get_one_answer_and_the_others_their_own(told, service, api, start, repo, tmp_path):
    tests = {f"llvm/test/CodeGen/{name}.ll": f"; RUN: llc | grep {name}\n" for name in "abc"}
    history = make_history(repo, ["echo a b c"], TREE | tests)
    for number, printed in enumerate(["a b c", "c", "c", "none"]):
        history.commit(f"Change {number}", tool_files(f"echo {printed}", number))
    green, _, first, _, red = history.commits
    (tmp_path / "lit.log").write_text(LOG)
    start("worker")
    with Comments() as github:
        env = {"GITHUB_API_URL": github.url, "GITHUB_REPOSITORY": "team/llvm", "GITHUB_TOKEN": "secret"}
        command = [sys.executable, "-m", "examples.nightly", green, red, str(tmp_path / "lit.log")]
        subprocess.run(command, env=os.environ | env, check=True, timeout=600)
    comment = github.pages[f"/repos/team/llvm/commits/{red}/comments"]
    assert [comment.count("### Culprit found"), f"`{first}`" in comment, f"`{red}`" in comment] == [2, True, True]
    assert "Not bisected: 1 more" in comment

    def both_are_told():
        deliver(service, configured_senders(service.settings))
        return len(told.messages) == 2

    wait_until(both_are_told)
    assert sorted(first[:12] in message["text"] for message in told.messages) == [False, True]
