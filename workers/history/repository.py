"""Runs git on one bare repository of Culprit's own. GitPython's one job here is to start git for its queries."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import BinaryIO

from app.errors import MachineError
from app.secrets import without_secrets
from workers.blocking import finish
from workers.context import TaskContext
from workers.run.process import Bounds, supervise

os.environ.setdefault("GIT_PYTHON_REFRESH", "quiet")  # a missing git is reported below, not on import
import git

_TRANSFER_SECONDS = 12 * 3600
# The user's settings could change line ends in checkouts, or the format of what git prints.
_NEUTRAL = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "LC_ALL": "C.UTF-8"}
_UNATTENDED = {"GIT_TERMINAL_PROMPT": "0", "GIT_HTTP_LOW_SPEED_LIMIT": "1000", "GIT_HTTP_LOW_SPEED_TIME": "300"}
# git ignores these two variables, which all other downloads honour.
_GITS_NAMES = {"http_proxy": "HTTP_PROXY", "GIT_SSL_CAINFO": "SSL_CERT_FILE"}
_BROKE_OFF = re.compile(r"early EOF|RPC failed|unexpected disconnect|hung up|unable to access|read from remote")
_DAMAGED = re.compile(r"corrupt|inflate|bad object|is empty")
_OLDEST_GIT = (2, 32)


class GitError(MachineError):
    """git did not end with 0."""

    def __init__(self, output: str, code: int | None = None) -> None:
        self.code = code
        self.is_the_networks = bool(_BROKE_OFF.search(output)) and not _DAMAGED.search(output)
        complaint = re.search(r"^(?:fatal|error): (.*)", output, re.MULTILINE)
        self.cause = without_secrets(complaint[1]).rstrip(".")[:300] if complaint else "git was stopped"
        super().__init__(f"git failed ({self.cause}); check the disk.")


def require_git() -> None:
    if not shutil.which("git"):
        raise MachineError("git is not installed; install {}.{} or newer.".format(*_OLDEST_GIT))
    if (version := _git_version()) < _OLDEST_GIT:
        raise MachineError("git {}.{} is too old; install {}.{} or newer.".format(*version[:2], *_OLDEST_GIT))


@cache
def _git_version() -> tuple[int, ...]:
    return git.Git().version_info


def users_environment() -> dict[str, str]:
    """For git on another's repository, which may need the user's credentials, proxy and safe.directory."""
    own = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "LANGUAGE")
    env = {name: value for name, value in os.environ.items() if name not in own}
    aliases = {name: env[usual] for name, usual in _GITS_NAMES.items() if env.get(usual)}
    return aliases | env | _UNATTENDED | {"LC_ALL": "C.UTF-8"}


@dataclass(frozen=True)
class Repository:
    path: Path
    context: TaskContext

    def git(
        self, *arguments: str, lines: Iterable[str] = (), env: Mapping[str, str] | None = None, cwd: Path | None = None
    ) -> str:
        """`lines` are its input. Users' text must not reach this unchecked: git would take it for options."""
        env = _NEUTRAL | {"GIT_DIR": str(self.path)} | dict(env or {})
        argv, starter = ["git", "-c", "core.quotePath=false", *arguments], git.Git(cwd or self.path.parent)
        with _as_file(lines) as stdin:
            handle = starter.execute(argv, istream=stdin, env=env, as_process=True, start_new_session=True)
        assert handle.proc
        done = finish(handle.proc, "git", self.context)
        if done.returncode:
            raise GitError(done.stderr.decode(errors="replace"), done.returncode)
        return done.stdout.decode(errors="replace").removesuffix("\n")

    def transfer(self, *arguments: str, lines: Iterable[str] = ()) -> None:
        """For what may take hours, and shows its progress in the log."""
        output: list[str] = []

        def receive(text: str) -> None:
            output.append(text.replace("\r", "\n"))
            self.context.log(output[-1])

        with _as_file(lines) as stdin:
            bounds, env = Bounds(_TRANSFER_SECONDS), users_environment()
            if supervise(["git", *arguments], receive, self.context, bounds, env=env, stdin=stdin).code:
                raise GitError("".join(output))

    def refs(self) -> dict[str, str]:
        """Full name -> commit."""
        rows = self.git("for-each-ref", "--format=%(refname) %(objectname) %(*objectname)").splitlines()
        return {row[0]: row[-1] for row in map(str.split, rows)}

    def delete_refs(self, names: Iterable[str]) -> None:
        if commands := [f"delete {name}" for name in names]:
            self.git("update-ref", "--no-deref", "--stdin", lines=commands)

    @property
    def boundary(self) -> set[str]:
        """The commits at which a shallow history is cut."""
        listing = self.path / "shallow"
        return set(listing.read_text(errors="replace").split()) if listing.exists() else set()

    def is_sound(self) -> bool:
        self.context.say(f"Checking {self.path}")
        try:
            self.transfer(f"--git-dir={self.path}", "fsck", "--no-dangling", "--no-reflogs")
        except GitError:
            return False
        return True

    def remove_leftovers(self) -> None:
        """Those of a git that was killed. The caller must be the only writer."""
        for pattern in ("*.lock", "refs/**/*.lock", "objects/info/**/*.lock", "objects/pack/*tmp[_-]*"):
            for path in self.path.glob(pattern):
                path.unlink()

    def pack(self) -> None:
        """Each pack stays twice as large as the next, so there are few, and the first clone's is never rewritten."""
        self.context.say("Packing the mirror")
        self.git("repack", "-dq", "--geometric=2", "--no-write-bitmap-index")
        self.git("pack-refs", "--all")
        self.git("commit-graph", "write", "--reachable", "--split")  # walks of LLVM's history take a third of the time


@contextmanager
def _as_file(lines: Iterable[str]) -> Iterator[BinaryIO]:
    with tempfile.TemporaryFile() as file:
        file.write("".join(f"{line}\n" for line in lines).encode())
        file.seek(0)
        yield file
