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
from app.model.result import Conclusion, JobResult, ReleaseVerdict
from app.model.wording import shorten
from app.report.document import Document, document_of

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
    document, found = document_of(job), job.explanation
    lead = [document.error, None if document.culprit else document.summary, *document.status]
    parts = [f"### {document.heading}", *(prose(sentence, 1000) for sentence in lead if sentence)]
    parts += map(_commit, [document.culprit] if document.culprit else document.candidates)
    if document.failure:
        parts.append(f"Failure: {code(document.failure, 500)}")
    if document.ran:
        parts += ["This was run:", shell(document.ran)]
    if document.releases:
        parts.append(_releases(document.releases))
    parts += map(prose, document.later_answers)
    if found and found.diff:
        alone = ["This alone does the same:", shell(found.opt, is_quoted=True)] if found.opt else []
        parts.append(folded("What the pass changed", _fence(_harmless(found.diff, 3000), "diff"), *alone))
    if sentences := [*document.evidence[:_MOST_SENTENCES], *filter(None, [document.advice])]:
        parts.append("\n".join(f"- {prose(sentence)}" for sentence in sentences))
    if job.conclusion and (details := _details(job, job.conclusion, document)):
        parts.append(folded("Details", *details))
    name = link(f"Culprit job {job.id}", job.url) if job.url else f"Culprit job {code(job.id)}"
    return "\n\n".join([*parts, f"{name}: {document.cost}."]) + "\n"


def _details(job: JobResult, end: Conclusion, document: Document) -> list[str]:
    details = []
    if 1 < len(end.candidates) <= _MOST_CANDIDATES:
        details += ["Candidates, oldest first:", fenced("\n".join(end.candidates))]
    for output in (output for output in document.outputs if output.text.strip()):
        where = f", at {code(output.revision[:12])}" if output.revision else ""
        details += [f"{output.label}{where}:", fenced(output.text)]
    if end.repeat:
        details += ["To repeat it:", shell(end.repeat, is_quoted=True)]
    elif not document.ran:
        details += ["The reproducer:", shell("\n".join(job.spec.reproducer.scripts.values()))]
    return details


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
    runs = groupby(shorten(sentence, limit).split(), key=lambda word: bool(_PLAIN_WORD.fullmatch(word)))
    return " ".join(" ".join(words) if plain else code(" ".join(words), limit) for plain, words in runs)


def link(label: str, url: str) -> str:
    return f"[{label}]({quote(url, safe=':/?#=&%')})"


def folded(summary: str, *parts: str) -> str:
    return "\n\n".join([f"<details><summary>{summary}</summary>", *parts, "</details>"])


def _releases(releases: Sequence[ReleaseVerdict]) -> str:
    """A line for each stretch with one verdict."""
    lines = []
    for (verdict, reason), alike in groupby(
        releases, lambda each: (each.verdict, each.reason if each.verdict == "other" else "")
    ):
        versions = prose(", ".join(each.version + " with assertions" * each.assertions for each in alike))
        why = f" ({code(reason, 200)})" if reason else ""
        lines.append(f"- **{verdict}**: {versions}{why}")
    return "\n".join(["Releases:", *lines[:_MOST_SENTENCES]])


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
    text = re.sub(r"`{20,}", "`" * 20, _CONTROL.sub("", shorten(text, limit)))
    return _SLASH_COMMAND.sub("\\g<0>\N{ZERO WIDTH SPACE}", text)


def _most_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
