"""Fetches a job's own project, with its submodules, into one archive. Nothing of it is run here."""

import io
import os
import re
import tarfile
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import urljoin

from app.config import Limits, Project
from app.errors import InputError, MachineError
from app.model.spec import Source
from app.model.submission import MAX_FILE_BYTES
from app.queue.outcomes import Fetched
from workers.context import TaskContext
from workers.history.repository import GitError, Repository, require_git, users_environment
from workers.run.process import Bounds, supervise

_SECONDS = 1800
_MOST_SUBMODULES = 100
# A server fetches as the public would, and only from the address that was checked.
_AS_A_STRANGER = ("-c", "http.followRedirects=false", "-c", "credential.helper=", "-c", "protocol.file.allow=never")
_NO_SUCH_REVISION = re.compile(r"couldn't find remote ref|not our ref|unadvertised object")
_NO_SUCH_REPOSITORY = re.compile(r"(?i)not found|does not appear|could not read Username|Authentication|error: 3\d\d")


@dataclass(frozen=True)
class SourceFetcher:
    scratch: Path
    size_mb: int
    context: TaskContext
    check: Callable[[str], object] | None
    """Refuses an address. There is none for a job on its user's own machine."""

    def fetch(self, source: Source, replaced: Collection[str]) -> Fetched:
        """`replaced` names the job's files, which are laid over the checkout."""
        require_git()
        commit = self._check_out(source.git, source.revision, self.scratch / "tree")
        return Fetched(commit, self._packed(replaced))

    def _check_out(self, address: str, revision: str, folder: Path) -> str:
        if self.check:
            self.check(address)
        number = len([*self.scratch.glob("*.git")])
        if number > _MOST_SUBMODULES:
            raise InputError(f"The project has more than {_MOST_SUBMODULES} submodules; send it as files.", "source")
        self.context.say(f"Fetching {revision} of {address}")
        repository = Repository(self.scratch / f"{number}.git", self.context)
        repository.git("init", "--bare", "--template=")
        commit = self._fetch_commit(repository, address, revision)
        folder.mkdir(parents=True, exist_ok=True)
        # Without the user's settings, so that no filter runs and no line end changes.
        neutral = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        self._bounded(repository, [f"--work-tree={folder}", "read-tree", "--reset", "-u", commit], neutral)
        for path, url, pinned in self._submodules(repository, commit):
            self._check_out(_address_of(url, address, path), pinned, folder / path)
        return commit

    def _fetch_commit(self, repository: Repository, address: str, revision: str) -> str:
        env, options = users_environment(), list[str]()
        if self.check:
            env, options = env | {"GIT_CONFIG_GLOBAL": os.devnull, "HOME": str(self.scratch)}, [*_AS_A_STRANGER]
        fetch = [*options, "fetch", "--quiet", "--no-tags", "--no-recurse-submodules"]
        try:
            try:
                self._bounded(repository, [*fetch, "--depth=1", "--", address, revision], env)
                return repository.git("rev-parse", "FETCH_HEAD^{commit}")
            except GitError as error:  # an abbreviated hash is known only to the whole history
                if not (re.fullmatch("[0-9a-fA-F]{7,40}", revision) or "dumb http" in error.cause):
                    raise
            everything = ["+HEAD:refs/fetched/HEAD", "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]
            self._bounded(repository, [*fetch, "--", address, *everything], env)
            name = "refs/fetched/HEAD" if revision == "HEAD" else revision
            return repository.git("rev-parse", "--verify", f"{name}^{{commit}}")
        except GitError as error:
            if _NO_SUCH_REVISION.search(error.cause) or "single revision" in error.cause:
                raise InputError(f"{address} has no revision {revision}; check it.", "source") from None
            if _NO_SUCH_REPOSITORY.search(error.cause):
                raise InputError(f"{address} cannot be read ({error.cause}); check the address.", "source") from None
            raise MachineError(f"{address} cannot be fetched ({error.cause}); check the network.") from None

    def _bounded(self, repository: Repository, arguments: list[str], env: dict[str, str]) -> None:
        output, bounds = list[str](), Bounds(_SECONDS, Limits(disk_mb=self.size_mb), self.scratch)
        argv = ["git", f"--git-dir={repository.path}", *arguments]
        ended = supervise(argv, output.append, self.context, bounds, env=env)
        if ended.exceeded == "disk":
            advice = "send the part that matters as files, or have 'sources.size_mb' raised"
            raise InputError(f"The project exceeds {self.size_mb} MiB; {advice}.", "source")
        if ended.code:
            raise GitError("".join(output), ended.code)

    def _submodules(self, repository: Repository, commit: str) -> list[tuple[str, str, str]]:
        """The path, the URL and the commit of each."""
        entries = repository.git("ls-tree", "-rz", commit).split("\0")
        links = {entry.partition("\t")[2]: entry.split()[2] for entry in entries if entry.startswith("160000 ")}
        if not links or not any(entry.endswith("\t.gitmodules") for entry in entries):
            return []
        listed = repository.git("config", "-z", "--no-includes", f"--blob={commit}:.gitmodules", "--list")
        keys = dict(entry.partition("\n")[::2] for entry in listed.split("\0"))
        urls = {keys[key]: keys.get(f"{key.removesuffix('path')}url") for key in keys if key.endswith(".path")}
        return [(path, url, pinned) for path, pinned in links.items() if (url := urls.get(path))]

    def _packed(self, replaced: Collection[str]) -> bytes:
        folders = {str(folder) for name in replaced for folder in PurePosixPath(name).parents}

        def kept(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
            name = member.name.removeprefix("./")
            is_replaced = name in replaced or (name in folders and not member.isdir())
            member.uid = member.gid = member.mtime = 0
            member.uname = member.gname = ""
            return None if is_replaced else member

        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=3) as archive:
            archive.add(self.scratch / "tree", ".", filter=kept)
        if packed.tell() > MAX_FILE_BYTES:
            raise InputError(f"Packed, the project exceeds {MAX_FILE_BYTES >> 20} MiB; send less as files.", "source")
        return packed.getvalue()


def _address_of(url: str, parent: str, path: str) -> str:
    """A clone on this machine may hold the submodule already."""
    if Project(repo=parent).is_local and Path(parent, path, ".git").exists():
        return str(Path(parent, path))
    if not url.startswith(("./", "../")):
        return url
    return urljoin(f"{parent}/", url) if "://" in parent else os.path.normpath(f"{parent}/{url}")
