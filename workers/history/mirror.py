"""A private copy of a project's branches and tags. It fetches what a job needs, and replaces itself if damaged."""

import hashlib
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from app.config import Project
from app.errors import MachineError
from workers.blocking import locked
from workers.context import TaskContext
from workers.history.fetching import Fetching
from workers.history.repository import GitError, Repository, require_git
from workers.history.source import Source, UnreachableError


class Mirror:
    def __init__(self, home: Path, project: Project, context: TaskContext, others: Sequence[Project] = ()) -> None:
        """`others` are the operator's other repositories, from which a job may carry a commit."""
        self.others = [Mirror(home, other, context) for other in others]
        self.project, self._context, self._source = project, context, Source(project.repo, context)
        # A clone's worktrees share all but their HEAD.
        self.name, own_name = _digest(self._source.main_worktree), _digest(project.repo)
        self.head_ref = "refs/culprit/HEAD" if self.name == own_name else f"refs/culprit/{own_name}/HEAD"
        self.path = home / "mirrors" / f"{self.name}.git"
        self.repository = Repository(self.path, context)

    def git(self, *arguments: str, env: Mapping[str, str] | None = None, cwd: Path | None = None) -> str:
        """For what a sound mirror cannot refuse. Users' text must not reach this unchecked."""
        with suppress(GitError):
            return self.repository.git(*arguments, env=env, cwd=cwd)
        self._mend()
        return self.repository.git(*arguments, env=env, cwd=cwd)

    def ask(self, *arguments: str) -> str | None:
        """For questions to which git may answer no."""
        try:
            return self.repository.git(*arguments)
        except GitError:
            return None

    def has(self, commit: str) -> bool:
        return self.path.exists() and self.ask("cat-file", "-e", f"{commit}^{{commit}}") is not None

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self.ask("merge-base", "--is-ancestor", older, newer) is not None

    def parents(self, commit: str) -> list[str]:
        return self.git("rev-parse", f"{commit}^@").split()

    @cached_property
    def refs(self) -> dict[str, str]:
        """Full name -> commit."""
        with suppress(GitError):
            return self.repository.refs()
        self._mend()
        return self.repository.refs()

    @cached_property
    def default_branch(self) -> list[str]:
        """The refs that may hold it, the best first. In a working copy, HEAD is only what is checked out."""
        if not self._source.is_working_copy:
            return [self.head_ref]
        name = self._source.default_of_origin
        return [f"refs/heads/{name}", f"refs/remotes/origin/{name}"] if name else []

    @property
    def is_shallow(self) -> bool:
        return bool(self.repository.boundary)

    def require(self, commits: Sequence[str]) -> None:
        """Another node may have resolved the job. Never for a user's own text, which may name a stranger's commit."""
        if not all(map(self.has, commits)):
            self.update()
        for commit in commits:
            if self.is_shallow and not self.has(commit):
                self.deepen()
            if not self.has(commit):
                self._write(partial(Fetching.recover, commit=commit))
            for other in (other for other in self.others if not self.has(commit)):
                self._take_from(other, commit)
            if not self.has(commit):
                raise MachineError(
                    f"{self._source} no longer has {commit[:12]}, as after a force-push; "
                    "start a new job on the history as it is now."
                )

    def require_history(self, *revisions: str) -> None:
        """That no shallow clone has cut these commits, which are given as to `git rev-list`."""
        if self._is_cut(revisions):
            self.deepen()
            if self._is_cut(revisions):
                raise self._source.refusal("its remote lacks the rest too")

    def update(self) -> None:
        """Clone, or fetch."""
        self._write(Fetching.update)

    def deepen(self) -> None:
        self._write(Fetching.fill)

    def _take_from(self, other: "Mirror", commit: str) -> None:
        if not other.has(commit):
            other.update()
        if other.has(commit):
            source = Source(str(other.path), self._context)
            self._write(lambda fetching: replace(fetching, source=source).recover(commit))

    def _is_cut(self, revisions: Sequence[str]) -> bool:
        boundary = self.repository.boundary
        return bool(boundary and boundary & {*self.git("rev-list", "--max-parents=0", *revisions).split()})

    def _mend(self) -> None:
        self._write(lambda _fetching: None if self.repository.is_sound() else self._replace())

    def _write(self, change: Callable[[Fetching], None]) -> None:
        require_git()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.__dict__.pop("refs", None)
        with locked(f"{self.path}.lock", self._context):
            try:
                if not self.path.exists():
                    self._replace()
                else:
                    self._change(change)
            except GitError as error:
                raise UnreachableError(self.project.repo, error.cause) from None

    def _change(self, change: Callable[[Fetching], None]) -> None:
        self.repository.remove_leftovers()
        try:
            change(Fetching(self.repository, self._source, self.head_ref))
            self.repository.pack()
        except GitError as error:
            if error.is_the_networks or self.repository.is_sound():  # checking all of LLVM takes many minutes
                raise
            self._replace()

    def _replace(self) -> None:
        """The old one stays until the new one is whole."""
        if self.path.exists():
            self._context.announce(f"Culprit's copy of {self._source} is damaged, so it is cloned again.")
        draft = self.path.with_suffix(".partial")
        shutil.rmtree(draft, ignore_errors=True)
        Fetching(Repository(draft, self._context), self._source, self.head_ref).clone()
        shutil.rmtree(self.path, ignore_errors=True)
        draft.rename(self.path)


def _digest(address: str) -> str:
    return hashlib.sha256(address.encode()).hexdigest()[:12]
