"""The repository that a mirror copies: an address, or a clone on this machine. It is only ever read."""

import re
import shlex
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from app.config import Project
from app.errors import InputError, MachineError
from workers.blocking import run
from workers.context import TaskContext
from workers.history.repository import GitError, users_environment
from workers.packages.network import NoNetworkError, require_reachable
from workers.run.process import Bounds, supervise

LISTING_SECONDS = 120
# Any LLVM committer pushes to users/ unreviewed, and GitHub's button makes the others. There are thousands of each.
PERSONAL = re.compile(r"(?:refs/(?:heads|remotes/[^/]+)/|origin/)?(?:users/|revert-\d)")


class UnreachableError(MachineError):
    def __init__(self, address: str, cause: str) -> None:
        self.problem = f"{address} cannot be read ({cause})"
        offline = " With no network, use a clone on disk, or `culprit prefetch --history`." if "://" in address else ""
        super().__init__(f"{self.problem}; check the address, the network and the disk.{offline}")


@dataclass(frozen=True)
class Source:
    address: str
    context: TaskContext

    def __str__(self) -> str:
        return self.address

    @property
    def is_local(self) -> bool:
        return Project(repo=self.address).is_local

    def refs(self) -> dict[str, str]:
        """Full name -> commit. Pull requests' refs stay out, as personal branches do: they are strangers' code."""
        self._require_an_answer()
        output: list[str] = []
        only = [] if self.is_local else ["--heads", "--tags"]
        argv = ["git", "ls-remote", *only, "--", self.address]
        ended = supervise(argv, output.append, self.context, Bounds(LISTING_SECONDS), env=users_environment())
        if ended.code:
            error = UnreachableError(self.address, "no answer" if ended.exceeded else GitError("".join(output)).cause)
            if self.is_local and not Path(self.address, ".git").exists():
                raise InputError(f"{error.problem}; name the top folder of a git repository.")
            raise error
        rows = re.findall(r"(?m)^([0-9a-f]{40,})\t(refs/(?:heads|tags|remotes)/[^\s^]+)", "".join(output))
        return {name: commit for commit, name in rows if not PERSONAL.match(name)}  # a tag's commit follows the tag

    def _require_an_answer(self) -> None:
        """git would wait minutes for a firewall that drops packets. Only it knows a route that its settings name."""
        routes = ["git", "config", "--get-regexp", r"^(http\..*proxy|url\..*insteadof)$"]
        if self.address.startswith("https://") and not run(routes, self.context, env=users_environment()).stdout:
            try:
                require_reachable(self.address, self.context, LISTING_SECONDS)
            except NoNetworkError as error:
                raise UnreachableError(self.address, error.cause) from None

    @cached_property
    def main_worktree(self) -> str:
        """The address itself, unless that is a linked worktree."""
        if self.is_local and Path(self.address, ".git").is_file():
            folders = self._ask("rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir").splitlines()
            if len(set(folders)) == 2:
                return folders[1].removesuffix("/.git")
        return self.address

    @property
    def is_working_copy(self) -> bool:
        return self.is_local and self._ask("rev-parse", "--is-bare-repository") != "true"

    @property
    def default_of_origin(self) -> str:
        return self._ask("symbolic-ref", "refs/remotes/origin/HEAD").removeprefix("refs/remotes/origin/")

    @property
    def is_shallow(self) -> bool:
        return self._ask("rev-parse", "--is-shallow-repository") == "true"

    @property
    def is_partial(self) -> bool:
        """Blobless or treeless, or once so."""
        return bool(self._promisors or self._ask("config", "extensions.partialClone"))

    def remotes(self) -> dict[str, Self]:
        """Where a shallow or partial clone gets what it lacks, by name."""
        listed = self._ask("remote").split()
        names = self._promisors or (["origin"] if "origin" in listed else listed[:1])
        remotes = {name: type(self)(self._ask("ls-remote", "--get-url", name), self.context) for name in names}
        return {
            name: type(self)(str(Path(self.address, remote.address)), self.context) if remote.is_local else remote
            for name, remote in remotes.items()
        }

    def refusal(self, reason: str) -> InputError:
        """With the command that makes the clone whole."""
        steps = [["--unshallow"]] if self.is_shallow else []
        if self.is_partial:
            steps.append(["--refetch", "--no-filter"])
        if not steps:
            return InputError(f"{self} lacks history that the job needs; name a repository that is not shallow.")
        fetch, remote = ["git", "-C", self.address, "fetch"], list(self.remotes())[:1]
        command = " && ".join(shlex.join([*fetch, *flags, "--tags", *remote]) for flags in steps)
        kind = "partial" if self.is_partial else "shallow"
        return InputError(f"{self} is a {kind} clone, and {reason}; make it whole with `{command}`.")

    @property
    def _promisors(self) -> list[str]:
        return re.findall(r"(?m)^remote\.(.+)\.promisor true$", self._ask("config", "--get-regexp", "promisor"))

    def _ask(self, *arguments: str) -> str:
        """Empty if git says no, or this is no clone on this machine."""
        if not self.is_local:
            return ""
        done = run(["git", "-C", self.address, *arguments], self.context, env=users_environment())
        return "" if done.returncode else done.stdout.decode(errors="replace").strip()
