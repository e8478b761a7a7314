import re
import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.bot.github import MAX_COMMENT_CHARACTERS
from app.db.models import now
from app.model.history import CommitInfo
from app.model.result import Conclusion, JobResult, Progress
from app.model.spec import JobSpec
from app.report.markdown import markdown_report
from tests.support.github import outside_code

HASH = "ab12" * 10
LOUD = [
    "@someone",
    "#123",
    "GH-123",
    "www.example.org",
    "https://example.org",
    "<img src=x>",
    "[a](b)",
    "/cherry-pick x",
]
GLUE = [
    "`",
    "```",
    "\n",
    "\r",
    " ",
    "\n\n",
    "    ",
    "~~~",
    "\\",
    "</details>",
    "<!--",
    "\n/assign me",
    "word",
    "\x1b[0m",
]


def report(text, commit=HASH):
    info = CommitInfo(
        commit=HASH,
        subject=text,
        author=text,
        date="2024-05-06T07:08:09",
        url=f"https://github.com/llvm/llvm-project/commit/{HASH}",
        pull_request=77,
        pull_request_url="https://github.com/llvm/llvm-project/pull/77",
    )
    texts = dict.fromkeys(("summary", "output", "good_output", "advice", "repeat"), text)
    conclusion = Conclusion(kind="culprit", commit=commit, commits=(info, info), notes=(text,) * 30, **texts)
    job = {"id": "1f2e3d", "title": text, "state": "finished", "version": 1, "created_at": now()}
    return markdown_report(
        JobResult(**job, spec=JobSpec(command="opt"), conclusion=conclusion, progress=Progress(failure=text))
    )


def test_the_culprit_comes_first_and_its_pull_request_gets_no_backlink():
    text = report("Fold shifts (#77)")
    assert text.startswith(f"### Culprit found\n\n[`{HASH}`](https://github.com/llvm/llvm-project/commit/{HASH})\n")
    assert "`Fold shifts (#77)`" in text and "(https://redirect.github.com/llvm/llvm-project/pull/77)" in text


@settings(max_examples=100, deadline=None, database=None)
@given(st.lists(st.sampled_from(LOUD + GLUE), max_size=12).map("".join), st.sampled_from([HASH, None]))
def test_foreign_text_stays_in_code(foreign, commit):
    text = report(foreign, commit)
    assert not re.search(r"@|#1|GH-1|example\.org|<img|<!--", outside_code(text))
    assert not re.search(r"/cherry-pick|(?m:^ */assign)", text)
    assert "Culprit job" in outside_code(text)  # no fence was left open


def test_the_longest_report_fits_a_comment():
    assert len(report("` a " * 100_000, None)) < MAX_COMMENT_CHARACTERS


@pytest.mark.parametrize("command", ["./bisect a.ll", "x " * 3000, "a\n/bisect\n/assign me; b/cherry-pick '/branch'"])
def test_the_repeat_command_is_shown_as_it_runs(command):
    words = ["culprit", "run", "--command", command]
    shown = re.search(r"(?s)```sh\n(.*?)\n```", report(shlex.join(words)))[1]
    assert shlex.split(shown) == words
    assert not re.search(r"/cherry-pick|(?m:^ */\w)", shown)


@pytest.mark.parametrize("command", ["x " * 30_000, "echo \x1b[0m"], ids=["too long", "a control character"])
def test_a_command_that_cannot_be_shown_whole_is_left_out(command):
    assert "```sh" not in report(command)
