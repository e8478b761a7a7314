"""What there is to say about a commit: its review, its release branches, and what became of it."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any, NamedTuple, Self

from app.model.history import CommitInfo
from workers.history.fetching import FILLED
from workers.history.mirror import Mirror

_MAX_FILES = 200
_MOST_RELANDS = 5
_RELEASE_BRANCH = re.compile(rf"(?:refs/heads|refs/remotes/[^/]+|{FILLED}/heads)/(release/.*)")
_PULL_SUFFIX = re.compile(r"(?: \(#\d{1,9}\))+$")
_RELAND = re.compile(r"(?i)\bre-?(?:land|appl|commit|submit)")


class _Message(NamedTuple):
    commit: str
    subject: str
    body: str

    @classmethod
    def search(cls, mirror: Mirror, *arguments: str) -> list[Self]:
        entries = mirror.git("log", "-z", "--format=%H%n%s%n%b", *arguments).split("\0")
        return [cls(*entry.split("\n", 2)) for entry in entries if entry]

    @property
    def title(self) -> str:
        return _PULL_SUFFIX.sub("", self.subject)[:1000]

    @property
    def pull_request(self) -> int | None:
        found = re.search(r"\(#(\d{1,9})\)$", self.subject)
        found = found or re.search(r"(?m)^Pull Request: \S+/pull/(\d{1,9})", self.body)
        return int(found[1]) if found else None

    @property
    def differential(self) -> str | None:
        """LLVM reviewed on Phabricator until September 2023."""
        found = re.findall(r"(?im)^\s*Differential Revision: *(?:https?://reviews\.llvm\.org/)?(D\d{1,7})\b", self.body)
        return f"https://reviews.llvm.org/{found[-1]}" if found else None

    def reverts(self, other: "_Message") -> bool:
        """As git words it, or GitHub's button, or a person."""
        names = [rf"reverts (?:commits? |[0-9a-f]+(?:,| and|, and)\s+)*{other.commit[:7]}"]
        names += [rf"^reverts [\w./-]*#{other.pull_request}\b"] if other.pull_request else []
        quoted = rf'Revert:? "{re.escape(other.title)}(?: \(#\d+\))*"(?! *")'
        return bool(re.search("|".join(names), self.body, re.I | re.M) or re.match(quoted, self.subject))

    def relands(self, original: "_Message", revert: "_Message") -> bool:
        if self.reverts(revert) or self.title == original.title:
            return True
        names = [re.escape(original.title), original.commit[:7]]
        names += [rf"#{original.pull_request}\b"] if original.pull_request else []
        is_reland = _RELAND.search(self.subject) and not self.subject.startswith("Revert")
        return bool(is_reland and re.search("|".join(names), f"{self.subject}\n{self.body}"))


def describe(mirror: Mirror, commit: str, tip: str, tests: Sequence[str] = ()) -> CommitInfo:
    mirror.require([commit, tip])
    (message,) = _Message.search(mirror, "-1", commit)
    author, date = mirror.git("log", "-1", "--format=%an%x00%aI", commit).split("\0")
    files = mirror.git("log", "-1", "--format=", "--name-only", "--first-parent", "-m", commit).splitlines()
    web, pull = mirror.project.web_url, message.pull_request
    pull_url = f"{web}/pull/{pull}" if pull and web else None
    revert, reland = _fate(mirror, message, tip)
    return CommitInfo(
        commit=commit,
        subject=message.subject[:1000],
        author=author[:200],
        date=date,
        url=web and f"{web}/commit/{commit}",
        pull_request=pull,
        pull_request_url=pull_url,
        review_url=pull_url or message.differential,
        files=tuple(files[:_MAX_FILES]),
        release_branches=_release_branches(mirror, commit, tip),
        reverted_by=revert and revert.commit,
        relanded_by=reland and reland.commit,
        tests=_changes_to(mirror, commit, tests) if tests else {},
    )


def _changes_to(mirror: Mirror, commit: str, tests: Sequence[str]) -> dict[str, Any]:
    options = ["-1", "--format=", "--name-status", "--no-renames", "--first-parent", "-m"]
    rows = (line.split("\t") for line in mirror.git("log", *options, commit).splitlines() if line)
    changed = ((status, path) for status, path in rows if any(map(PurePosixPath(path).is_relative_to, tests)))
    return {path: {"A": "added", "D": "removed"}.get(status, "changed") for status, path in changed}


def _fate(mirror: Mirror, original: _Message, tip: str) -> tuple[_Message | None, _Message | None]:
    """Its last revert, and the reland after that."""
    revert = reland = None
    for _ in range(_MOST_RELANDS):
        landed = reland or original
        undoing = next((m for m in _mentions(mirror, [landed], tip) if m.reverts(landed)), None)
        if undoing is None:
            break
        revert = undoing
        reland = next((m for m in _mentions(mirror, [original, revert], tip) if m.relands(original, revert)), None)
        if reland is None:
            break
    return revert, reland


def _mentions(mirror: Mirror, messages: list[_Message], tip: str) -> list[_Message]:
    """After the last of the messages, oldest first."""
    phrases = [phrase for m in messages for phrase in (m.commit[:7], m.title, m.pull_request and f"#{m.pull_request}")]
    greps = [f"--grep={phrase}" for phrase in phrases if phrase]
    return _Message.search(mirror, "--reverse", "--fixed-strings", *greps, f"{messages[-1].commit}..{tip}")


def _release_branches(mirror: Mirror, commit: str, tip: str) -> tuple[str, ...]:
    """Those that hold the commit, or a backport of it under another hash."""
    branches = [ref for ref in mirror.refs if _RELEASE_BRANCH.fullmatch(ref)]
    if not branches:
        return ()
    backports = mirror.git("rev-list", f"--grep=cherry picked from commit {commit}", *branches, f"^{tip}").split()
    holding = (f"--contains={copy}" for copy in (commit, *backports))
    holders = mirror.git("for-each-ref", "--format=%(refname)", *holding, *branches)
    return tuple(sorted({match[1] for match in _RELEASE_BRANCH.finditer(holders)}))
