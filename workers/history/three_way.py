"""A three-way merge in an index and a folder of its own, so that a conflict touches no workspace."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from workers.history.mirror import Mirror
from workers.history.repository import GitError

_HUNK = re.compile(rb"(?ms)^<{7} ours.*?^>{7} theirs")
_MARKER = re.compile(rb"(?m)^(<{7} ours|>{7} theirs)")


@dataclass(frozen=True)
class ThreeWay:
    mirror: Mirror
    folder: Path
    """Holds only the files that the merge changed."""

    def git(self, *arguments: str, **env: str) -> str:
        env |= {"GIT_INDEX_FILE": f"{self.folder}.index", "GIT_WORK_TREE": str(self.folder)}
        return self.mirror.repository.git("--literal-pathspecs", *arguments, env=env, cwd=self.folder)

    @cached_property
    def conflicts(self) -> dict[str, list[str]]:
        """As the merge left them: each file's versions on the three sides."""
        versions = defaultdict(list)
        for entry in filter(None, self.git("ls-files", "-z", "--unmerged").split("\0")):
            version, _, path = entry.partition("\t")
            versions[path].append(version)
        return dict(versions)

    def resolve_like(self, path: str, real: "ThreeWay", resolution: str) -> bool:
        """`resolution` is the commit that someone made of `real`. False unless that held these very conflicts."""
        if self.conflicts[path] == real.conflicts.get(path):
            self.git("update-index", "--force-remove", "--", path)
            if self.mirror.ask("cat-file", "-e", f"{resolution}:{path}") is not None:
                self._take(path, resolution)
            return True
        own, in_real = self.folder / path, real.folder / path
        if not (path in real.conflicts and own.is_file() and in_real.is_file() and not own.is_symlink()):
            return False
        hunks = {*_HUNK.findall(own.read_bytes())}
        if not hunks or hunks - {*_HUNK.findall(in_real.read_bytes())}:
            return False
        if self.mirror.ask("cat-file", "-e", f"{resolution}:{path}") is None:
            return False
        unresolved = in_real.rename(self.folder.with_name("unresolved"))
        real._take(path, resolution)
        # Where the real merge met further conflicts, this one has merged cleanly, and keeps what it has.
        self.git("merge-file", "--ours", str(own), str(unresolved), str(in_real))
        self.git("add", "--force", "--", path)
        return not _MARKER.search(own.read_bytes())

    def _take(self, path: str, commit: str) -> None:
        self.git("restore", "--staged", "--worktree", f"--source={commit}", "--", path)


@contextmanager
def three_way(mirror: Mirror, bases: Sequence[str], ours: str, theirs: str) -> Iterator[ThreeWay]:
    with TemporaryDirectory(dir=mirror.path.parent) as scratch:
        merge = ThreeWay(mirror, Path(scratch, "files"))
        merge.folder.mkdir()
        merge.git("read-tree", ours)
        labels = {f"GITHEAD_{ours}": "ours", f"GITHEAD_{theirs}": "theirs"}
        try:
            merge.git("-c", "merge.directoryRenames=true", "merge-recursive", *bases, "--", ours, theirs, **labels)
        except GitError as error:
            if error.code != 1 or not merge.conflicts:
                raise
        yield merge
