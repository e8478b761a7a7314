"""A job as GitHub Markdown.

LLVM's subjects end in (#123), and its IR is full of @names. Such text stands only in code, where GitHub neither
mentions nor links.
"""

import re
import shlex
from collections.abc import Sequence
from itertools import groupby
from urllib.parse import quote

from app.model.history import CommitInfo
from app.model.result import OPEN_STATES, JobResult, ReleaseVerdict
from app.report.sentences import counted, duration, evidence, first_build, heading, later_answers, suspicion

_PLAIN_WORD = re.compile(r"(?!.*(?:(?i:gh-\d|www\.)|[0-9a-fA-F]{7}))[('\"]*(?:[^\W_]|[.,'%=+-])+[)'\"]*[.,:;?!]?")
# LLVM's cherry-pick workflow fires on its name anywhere in a comment, even in code. Other bots read starts of lines.
_SLASH_COMMAND = re.compile(
    r"(?im)/(?=cherry-pick)|(?<![\w./])/(?=(?:bisect|branch|test-suite|libcxx-bot)(?!\S))|^ */(?=[\w-]+(?!\S))"
)
_CONTROL = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029]")
_MOST_CANDIDATES = 30
_MOST_SENTENCES = 20
_LONGEST_COMMAND = 20_000


def markdown_report(job: JobResult) -> str:
    """Ready to paste into an issue, and always within the size of a GitHub comment."""
    parts = [f"### {heading(job)}"]
    parts += _progress(job) if job.state in OPEN_STATES else _result(job)
    if job.releases:
        parts.insert(2 if job.conclusion and job.conclusion.kind == "releases" else len(parts), _releases(job.releases))
    cost = job.cost
    name = link(f"Culprit job {job.id}", job.url) if job.url else f"Culprit job {code(job.id)}"
    spent = f"{counted(cost.builds, 'build')}, {counted(cost.runs, 'run')}"
    parts.append(f"{name}: {spent}, {duration(cost.build_cpu_seconds)} of build CPU.")
    return "\n\n".join(parts) + "\n"


def code(text: str, limit: int = 300) -> str:
    text = _harmless(" ".join(text.split()), limit)
    ticks = "`" * (_most_backticks(text) + 1)
    return f"{ticks} {text} {ticks}" if "`" in text or not text else f"`{text}`"


def fenced(text: str) -> str:
    return _fence(_harmless(text.strip("\n"), 3000), "text")


def shell(script: str, *, is_quoted: bool = False) -> str:
    """People copy it, so it does exactly what the script does, or is left out. `is_quoted`: by shlex.join."""
    if _SLASH_COMMAND.search(script):
        # Inside or outside single quotes, a pair of them changes no word, and hides a slash command from bots.
        script = _SLASH_COMMAND.sub("\\g<0>''", script if is_quoted else shlex.join(["bash", "-c", script]))
    if _harmless(script, _LONGEST_COMMAND) != script:
        return "*It cannot be shown whole here. The job's page and its JSON have it.*"
    return _fence(script, "sh")


def _fence(text: str, language: str) -> str:
    ticks = "`" * max(3, _most_backticks(text) + 1)
    return f"{ticks}{language}\n{text}\n{ticks}"


def prose(sentence: str, limit: int = 500) -> str:
    """A sentence that may quote foreign text. All but plain words become code."""
    runs = groupby(_shorten(sentence, limit).split(), key=lambda word: bool(_PLAIN_WORD.fullmatch(word)))
    return " ".join(" ".join(words) if plain else code(" ".join(words), limit) for plain, words in runs)


def link(label: str, url: str) -> str:
    return f"[{label}]({quote(url, safe=':/?#=&%')})"


def folded(summary: str, *parts: str) -> str:
    return "\n\n".join([f"<details><summary>{summary}</summary>", *parts, "</details>"])


def _progress(job: JobResult) -> list[str]:
    progress = job.progress
    lines = [f"Waiting for {prose(job.waiting_for)}."] if job.waiting_for else []
    if progress.commits and progress.commits_left:
        time_left = f", about {duration(progress.seconds_left)}" if progress.seconds_left else ""
        lines.append(f"{progress.commits_left} of {progress.commits - 1} commits are left{time_left}.")
    if progress.first_build:
        lines.append(first_build(progress.first_build))
    if progress.suspect:
        lines.append(suspicion(progress.suspect))
    return lines + _failure(job) + _later_answers(job)


def _result(job: JobResult) -> list[str]:
    parts = [prose(job.error.message)] if job.error else []
    if not (conclusion := job.conclusion):
        return parts
    commits = [_commit(commit) for commit in conclusion.commits]
    parts += commits if conclusion.commit and commits else [prose(conclusion.summary), *commits]
    parts += _failure(job) + _later_answers(job)
    if sentences := [*evidence(conclusion)[:_MOST_SENTENCES], *filter(None, [conclusion.advice])]:
        parts.append("\n".join(f"- {prose(sentence)}" for sentence in sentences))
    details = []
    if 1 < len(conclusion.candidates) <= _MOST_CANDIDATES:
        details += ["Candidates, oldest first:", fenced("\n".join(conclusion.candidates))]
    for label, commit, output in (
        ("bad", conclusion.bad, conclusion.output),
        ("good", conclusion.good, conclusion.good_output),
    ):
        if output and output.strip():
            details += [f"Output at the {label} commit {code(commit[:12])}:" if commit else "Output:", fenced(output)]
    details += _at_the_change(job.releases) if conclusion.kind == "releases" else []
    if conclusion.repeat:
        details += ["To repeat it:", shell(conclusion.repeat, is_quoted=True)]
    else:
        details += ["The reproducer:", shell("\n".join(job.spec.scripts.values()))]
    return [*parts, folded("Details", *details)]


def _releases(releases: Sequence[ReleaseVerdict]) -> str:
    """A line for each stretch with one verdict."""
    lines = []
    for verdict, alike in groupby(releases, key=lambda release: release.verdict):
        first, *rest = alike
        versions = prose(", ".join(release.version for release in (first, *rest)))
        why = f" ({code(first.reason, 120)})" if verdict == "other" and first.reason else ""
        lines.append(f"- **{verdict}**: {versions}{why}")
    return "\n".join(["Releases:", *lines[:_MOST_SENTENCES]])


def _at_the_change(releases: Sequence[ReleaseVerdict]) -> list[str]:
    """The output of the first release that fails, and of the one before it."""
    first = next((place for place, release in enumerate(releases) if release.verdict == "bad"), None)
    pair = [] if first is None else releases[max(first - 1, 0) : first + 1]
    printed = (release for release in reversed(pair) if release.output.strip())
    return [part for each in printed for part in (f"Output of {prose(each.version)}:", fenced(each.output))]


def _failure(job: JobResult) -> list[str]:
    return [f"Failure: {code(job.progress.failure, 500)}"] if job.progress.failure else []


def _later_answers(job: JobResult) -> list[str]:
    parts = [*map(prose, later_answers(job))]
    if (found := job.explanation) and found.diff:
        alone = ["This alone does the same:", shell(found.opt, is_quoted=True)] if found.opt else []
        parts.append(folded("What the pass changed", _fence(_harmless(found.diff, 3000), "diff"), *alone))
    return parts


def _commit(commit: CommitInfo) -> str:
    name = link(code(commit.commit), commit.url) if commit.url else code(commit.commit)
    line = f"{name}\n{code(commit.subject)}\nby {code(commit.author)} on {prose(commit.date[:10])}"
    if commit.pull_request_url:
        # A link through this host leaves no "mentioned this" on the pull request.
        quiet = commit.pull_request_url.replace("://github.com/", "://redirect.github.com/")
        line += f", in {link(f'pull request {commit.pull_request}', quiet)}"
    elif commit.review_url:
        line += f", after {link('this review', commit.review_url)}"
    return line


def _harmless(text: str, limit: int) -> str:
    text = re.sub(r"`{20,}", "`" * 20, _CONTROL.sub("", _shorten(text, limit)))
    return _SLASH_COMMAND.sub("\\g<0>\N{ZERO WIDTH SPACE}", text)


def _shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}…"


def _most_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
