"""Each revision's own copy of a job's tests, with its lit and as much of its suite as they need."""

import hashlib
import json
import posixpath
import re
import shlex
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from app.archives import ArchiveLimitError, files_in_archive
from app.errors import InputError
from app.model.builds.needs import Needs
from app.model.builds.tools import BACKENDS
from app.model.reproducers.run_lines import lit_steps
from app.model.reproducers.tree_tests import suite_of
from app.model.spec import JobSpec
from app.model.submission import MAX_FILE_BYTES
from app.model.targets import Archived, Release, Sanitizers, Target
from workers.history.deriving import commit_for
from workers.history.mirror import Mirror
from workers.history.revisions import release_tags

_ARCHIVE = "tree.tar"
_LIT = ("llvm/utils/lit/lit", "llvm/utils/lit/lit.py")
_OF_A_FOLDER = ("Inputs", "lit.local.cfg", "lit.cfg", "lit.cfg.py", "lit.site.cfg.in", "lit.site.cfg.py.in")
_NEIGHBOUR = re.compile(rb'%[Sp]/([\w./+-]+)|#\s*include\s*"([\w./+-]+)"')


def digest_of_tests(files: Mapping[str, bytes]) -> str:
    """Of what `TreeTests.job_at` gives. An archive's own bytes hold the time at which it was made."""
    members = sorted(files_in_archive(files[_ARCHIVE], MAX_FILE_BYTES)) if _ARCHIVE in files else []
    return hashlib.sha256(repr(members).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class TreeTests:
    mirror: Mirror
    paths: Sequence[str]
    named_at: str
    """The commit at which they have those paths."""

    def texts(self) -> dict[str, bytes]:
        """Of that commit, by their paths."""
        if absent := [path for path in self.paths if not self._holds(self.named_at, path)]:
            raise InputError(
                f"{self.named_at[:12]} has no {absent[0]}; check the path. "
                "To run one copy of a test on every revision, give that file as the job.",
                "lit",
            )
        return self._read(self.named_at, self.paths)

    def path_at(self, commit: str, path: str) -> str | None:
        """A test that was renamed since is the same test."""
        self.mirror.require([commit, self.named_at])
        if self._holds(commit, path):
            return path
        moves = ["--follow", "--diff-filter=R", "--name-status", "--format="]
        log = self.mirror.git("log", *moves, f"{commit}..{self.named_at}", "--", path)
        former = (line.split("\t")[1] for line in log.splitlines() if line.startswith("R"))
        return next((name for name in former if suite_of(name) and self._holds(commit, name)), None)

    def job_at(self, target: Target, spec: JobSpec, needs: Needs) -> tuple[JobSpec, dict[str, bytes]]:
        """The steps and the files that run that revision's copies."""
        tree = self._commit_of(target)
        paths = {path: self.path_at(tree, path) for path in self.paths}
        present = [path for path in paths.values() if path]
        scripts = [lit_steps(present, may_need_gpu=False)["command"]] if present else []
        if not isinstance(target, Release):  # a commit that lacks a test does not fail it
            absent = (path for path, former in paths.items() if former not in present)
            lines = (f"ABSENT: tree :: {path.removeprefix(f'{suite_of(path)}/')} (1 of 1)" for path in absent)
            scripts[:0] = [shlex.join(["echo", line]) for line in lines]
        if not scripts:
            raise InputError(f"this release has no test {self.paths[0]}")
        files = {_ARCHIVE: self._archive(tree, [*self._needed(tree, present)])} if present else {}
        facts = {
            "backends": [*BACKENDS] if isinstance(target, Release | Archived) else needs.backends,
            "assertions": needs.assertions and not isinstance(target, Release | Archived),
            "features": needs.features,
            "architecture": next(iter(needs.architectures), ""),
        }
        files["site.json"] = json.dumps(facts).encode()
        site = Path(__file__).with_name("site_config.py").read_bytes()
        files |= {f"{suite_of(path)}/lit.site.cfg.py": site for path in present}
        return spec.model_copy(update={spec.reproducer.last_step: "; ".join(scripts)}), files

    def _commit_of(self, target: Target) -> str:
        assert not isinstance(target, Sanitizers)
        if isinstance(target, Archived):
            self.mirror.require([target.commit])
            return target.commit
        if not isinstance(target, Release):
            return commit_for(self.mirror, target)
        self.mirror.require([self.named_at])
        if not (tag := release_tags(self.mirror).get(target.version)):
            raise InputError("the repository has no tag for this release, so its tests are unknown")
        return tag

    def _needed(self, tree: str, tests: Sequence[str]) -> Iterator[str]:
        folders = {str(folder) for test in tests for folder in PurePosixPath(test).parents if suite_of(f"{folder}/")}
        wanted = {*_LIT, *tests, *(f"{folder}/{name}" for folder in folders for name in _OF_A_FOLDER)}
        for name, text in self._read(tree, tests).items():
            for neighbour in (b"".join(groups).decode() for groups in _NEIGHBOUR.findall(text)):
                places = (posixpath.dirname(name), suite_of(name))
                wanted |= {posixpath.normpath(f"{place}/{neighbour}") for place in places}
        inside = sorted(path for path in wanted if not path.startswith("."))
        yield from filter(None, self.mirror.git("ls-tree", "-z", "--name-only", tree, "--", *inside).split("\0"))
        yield from tests

    def _holds(self, tree: str, path: str) -> bool:
        return self.mirror.ask("cat-file", "-e", f"{tree}:{path}") is not None

    def _read(self, tree: str, paths: Sequence[str]) -> dict[str, bytes]:
        try:
            return dict(files_in_archive(self._archive(tree, paths), MAX_FILE_BYTES))
        except ArchiveLimitError:
            raise InputError(f"Those tests exceed {MAX_FILE_BYTES >> 20} MiB; name fewer.", "lit") from None

    def _archive(self, tree: str, paths: Sequence[str]) -> bytes:
        with tempfile.NamedTemporaryFile() as file:
            self.mirror.git("archive", f"--output={file.name}", f"{tree}^{{tree}}", "--", *paths)
            return file.read()
