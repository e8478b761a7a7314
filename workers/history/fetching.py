"""Brings a mirror up to date with its source. The caller holds the mirror's lock."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from app.errors import InputError
from workers.history.repository import GitError, Repository
from workers.history.source import PERSONAL, Source, UnreachableError

FILLED = "refs/culprit/filled"  # the branches and tags of a shallow or partial clone's own remote
_KEPT = "refs/culprit/kept"  # commits that a branch once held, and that a job may still need
_COPIED = ("refs/heads/", "refs/tags/", "refs/remotes/")
# Asked for what it lacks, a partial clone would download that into itself.
_NO_LAZY_FETCH = "--upload-pack=git -c protocol.allow=never upload-pack"


@dataclass(frozen=True)
class Fetching:
    mirror: Repository
    source: Source
    head_ref: str

    def clone(self) -> None:
        source, path = self.source, str(self.mirror.path)
        self.mirror.context.say(f"Cloning {source}")
        if source.is_local and not (source.is_shallow or source.is_partial):
            source.refs()  # for its better words about a folder that is no repository
            # Copying is far quicker than fetching. Through a hard link, git would touch the user's own files.
            self.mirror.transfer("clone", "--bare", "--no-hardlinks", "--dissociate", "--", source.address, path)
            for marker in self.mirror.path.glob("objects/pack/*.promisor"):  # of a clone that was partial once
                marker.unlink()
        else:
            self.mirror.git("init", "--bare", "--template=")
        self.update()
        self.mirror.pack()

    def update(self) -> None:
        self.mirror.delete_refs(filter(PERSONAL.match, self.mirror.refs()))
        before, offered = self.mirror.refs(), self.source.refs()
        try:
            self.mirror.delete_refs(name for name in before if name.startswith(_COPIED) and name not in offered)
            unshallow = bool(self.mirror.boundary) and self.source.is_local and not self.source.is_shallow
            wanted = {name: name for name, commit in offered.items() if unshallow or before.get(name) != commit}
            # A pattern, because a repository whose HEAD names no branch would fail the plain form.
            wanted["HEAD*"] = f"{self.head_ref}*"
            try:
                self._fetch(self.source, wanted, unshallow=unshallow)
            except GitError:
                if not self.source.is_partial:
                    raise
                self.fill()
                self._fetch_what_is_whole(wanted)
        finally:
            self._keep_what_is_lost(before.values())

    def fill(self) -> None:
        """Get what the source lacks from where it came from."""
        if not self.source.is_local and self.mirror.boundary:  # it may have been deepened since
            self._fetch(self.source, {name: name for name in self.source.refs()}, unshallow=True)
            return
        if not (remotes := self.source.remotes()):
            raise self.source.refusal("it has no remote")
        for remote in remotes.values():
            self.mirror.context.announce(f"Fetching what {self.source} lacks from {remote}, into Culprit's own copy")
            try:
                names = [name for name in remote.refs() if not name.startswith("refs/remotes/")]
                filled = {name: name.replace("refs", FILLED, 1) for name in names}
                self._fetch(remote, filled, unshallow=bool(self.mirror.boundary))
            except (GitError, UnreachableError, InputError):
                raise self.source.refusal(f"the rest cannot be fetched from {remote}") from None

    def recover(self, commit: str) -> None:
        """One that a force-push took from every branch. Servers keep those for a while."""
        with suppress(GitError):
            self._fetch(self.source, {commit: f"{_KEPT}/{commit}"})

    def _fetch_what_is_whole(self, wanted: Mapping[str, str]) -> None:
        """One stale branch, whose files no remote has any more, must not stop jobs on the others."""
        try:
            self._fetch(self.source, wanted)
        except GitError:
            if len(pairs := list(wanted.items())) > 1:
                self._fetch_what_is_whole(dict(pairs[::2]))
                self._fetch_what_is_whole(dict(pairs[1::2]))
                return
            name, here = (each.removesuffix("*") for each in pairs[0])
            self.mirror.delete_refs([here])
            self.mirror.context.announce(f"Going on without {name}, whose files {self.source} has not downloaded.")

    def _fetch(self, source: Source, wanted: Mapping[str, str], *, unshallow: bool = False) -> None:
        """`wanted` maps the source's names to the mirror's."""
        options = ["--progress", "--prune", "--no-tags", "--no-auto-gc", "--no-recurse-submodules", "--stdin"]
        options.append("--unshallow" if unshallow else "--update-shallow")
        if source.is_local:
            options.append(_NO_LAZY_FETCH)
        refspecs = (f"+{there}:{here}" for there, here in wanted.items())
        self.mirror.transfer(f"--git-dir={self.mirror.path}", "fetch", *options, "--", source.address, lines=refspecs)

    def _keep_what_is_lost(self, tips: Iterable[str]) -> None:
        if moved := {*tips} - {*self.mirror.refs().values()}:
            lost = moved & {*self.mirror.git("rev-list", "--stdin", "--not", "--all", lines=moved).split()}
            self.mirror.git("update-ref", "--stdin", lines=(f"update {_KEPT}/{tip} {tip}" for tip in lost))
