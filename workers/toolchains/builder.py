"""Builds one revision, incrementally, in a workspace that keeps its objects between revisions."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock, Timeout

from app.config import Builds
from app.domain.builds.recipe import Recipe
from app.domain.job.targets import Buildable, Commit
from app.domain.search.ordering.hints import Dependencies
from app.errors import MachineError
from app.jobs.outcomes import BuildEnded
from workers.context import TaskContext
from workers.execution.process import Bounds, oom_kills
from workers.execution.sandbox import SYSTEM_PATH, Sandbox
from workers.history.checkout import Checkout
from workers.history.mirror import Mirror
from workers.store.builds import Store
from workers.store.linking import Linkable, Links, read_links
from workers.store.unpacked import keep_at_hand
from workers.toolchains.dependencies import read_ninja_deps
from workers.toolchains.host import Host, remove_tree, require_room
from workers.toolchains.recipes import PCH_FOLDER, RECIPES, Places
from workers.toolchains.relevance import inputs_key

BUILD_MOUNT = "build"  # a toolchain runs where it was built, so the paths inside it hold
_COMMAND_SECONDS = 24 * 3600
_KEPT_OUTPUT = 6000
_REBUILT_SHARE = 0.9
_MACHINE_FAULT = re.compile(
    r"No space left on device|Disk quota exceeded|Cannot allocate memory|LLVM ERROR: out of memory"
    r"|Input/output error|Read-only file system|Stale file handle|Too many open files|Resource temporarily unavailable"
    r"|execute command: Killed|Killed signal terminated|FAILED: \[code=137\]"
)
_FAILED_OBJECT = re.compile(r"^FAILED: (?:\[code=\d+\] )?(\w\S*\.o)\b", re.MULTILINE)
ENVIRONMENT = {
    "CC": "clang",
    "CXX": "clang++",
    "CMAKE_C_COMPILER_LAUNCHER": "ccache",
    "CMAKE_CXX_COMPILER_LAUNCHER": "ccache",
    "LDFLAGS": "-fuse-ld=lld",
    # Depend mode makes misses cheap, and keeps precompiled headers right when a build goes from A to B and back.
    "CCACHE_DEPEND": "1",
    "CCACHE_COMPILERCHECK": "content",
    "CCACHE_SLOPPINESS": "pch_defines,time_macros,include_file_mtime,include_file_ctime",
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",  # huge pages spare a compiler most of its page faults
}
_SELF_CONTAINED = "-DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=lld -static-libstdc++ -static-libgcc"


def build(
    target: Buildable, recipe: Recipe, mirror: Mirror, host: Host, store: Store, options: Builds, context: TaskContext
) -> BuildEnded:
    kin, name = f"{mirror.name}-{recipe.folder_key}", f"{mirror.name}-{recipe.key}"
    known = store.dependencies(name)
    inputs = inputs_key(mirror, target.hash, recipe, known.reaches) if isinstance(target, Commit) else None
    with _workspace(host.home / "workspaces" / kin) as workspace:
        memo = workspace / "digests" / (inputs or "unknown")
        if inputs and memo.exists() and store.holds(stored := memo.read_text()):
            context.say("The commit differs from one that is built only in files that the build does not read")
            return BuildEnded(stored, store.id)
        checkout = Checkout(mirror, workspace)
        context.say("Checking out")
        tree = checkout.move_to(target)
        builder = _Builder(workspace, recipe, host, options, context)
        folder = workspace / "build"
        built = builder.incrementally(folder, checkout, tree)
        if not built:
            host.require_sound()
            # The commit gets the blame only if neither stale state nor the precompiled headers deserve it.
            context.say("Trying again in an empty folder, without precompiled headers")
            if built := builder.plainly(workspace / "plain"):
                remove_tree(folder)
                folder = workspace / "plain"
        built = built and builder.runtimes(folder)
        digest = builder.put(folder, store, kin) if built else None
        if digest and inputs:
            memo.parent.mkdir(exist_ok=True)
            memo.write_text(digest)
        hits, misses = builder.cache_counts()
        # Reading them takes a second, and they change slowly.
        if built and hits + misses >= known.units * _REBUILT_SHARE:
            store.keep_dependencies(name, builder.dependencies(folder))
        remove_tree(workspace / "plain")
        return BuildEnded(digest, store.id, "" if built else builder.output, builder.cpu_seconds, hits, misses)


@contextmanager
def _workspace(stem: Path) -> Iterator[Path]:
    """The first free one: workers on one machine each need their own."""
    with ExitStack() as held:
        stem.parent.mkdir(parents=True, exist_ok=True)
        for number in itertools.count():
            folder = Path(f"{stem}-{number}")
            try:
                held.enter_context(FileLock(f"{folder}.lock", timeout=0))
            except Timeout:
                continue
            folder.mkdir(exist_ok=True)
            folder.touch()  # the least recently used ones are removed first
            yield folder
            return


class _Builder:
    def __init__(self, workspace: Path, recipe: Recipe, host: Host, options: Builds, context: TaskContext) -> None:
        self.steps = RECIPES[recipe.name](recipe.needs, workspace / "src")
        self.cpu_seconds = 0.0
        self.output = ""
        self._workspace, self._recipe, self._host, self._options, self._context = (
            workspace,
            recipe,
            host,
            options,
            context,
        )
        remove_tree(workspace / "tmp")

    def incrementally(self, folder: Path, checkout: Checkout, tree: str) -> bool:
        configured = self._workspace / "configured-tree"
        # CMake's cache would hide a changed default, and that change may be the culprit.
        old_tree, _, key = (configured.read_text() if configured.exists() else "").partition(" ")
        fresh = key != self._recipe.key or checkout.changes_cmake(old_tree, tree)
        configured.unlink(missing_ok=True)
        self.steps.clear(folder)
        is_current = not fresh and self.steps.keeps_its_configuration and (folder / "build.ninja").exists()
        if not (is_current or self._configure(folder, fresh=fresh, pch=True)):
            return False
        configured.write_text(f"{tree} {self._recipe.key}")
        # Outputs of rules that this commit lacks are left from other commits.
        return self._ninja(folder, ["-t", "cleandead"]) and self._ninja(folder, self.steps.targets())

    def plainly(self, folder: Path) -> bool:
        failed = _FAILED_OBJECT.search(self.output)
        remove_tree(folder)
        if not self._configure(folder, fresh=True, pch=False):
            return False
        if failed and not self._ninja(folder, [failed[1]]) and "FAILED: " in self.output:
            return False  # in seconds, where the whole build might take an hour to reach it
        return self._ninja(folder, self.steps.targets())

    def runtimes(self, folder: Path) -> bool:
        """They always start from nothing, so a failure here needs no second try."""
        if (targets := self.steps.runtime_targets()) and not self._ninja(folder, targets):
            return False
        if missing := self.steps.missing(folder):
            self.output = f"The build succeeded, but did not make {' or '.join(missing)}."
            self._context.say(self.output)
        return not missing

    def cache_counts(self) -> tuple[int, int]:
        log = self._workspace / "tmp" / "ccache.log"
        counts = Counter(log.read_text().splitlines() if log.exists() else [])
        return counts["direct_cache_hit"] + counts["preprocessed_cache_hit"], counts["cache_miss"]

    def put(self, folder: Path, store: Store, kin: str) -> str:
        programs = self.steps.programs()
        links = read_links(self._ask_ninja(folder, "commands", *programs)) if programs else Links()
        top, files = self.steps.toolchain(folder)
        digest = store.put(top, files, Linkable(folder, links), kin, self._host, self._context)
        if links.commands:
            keep_at_hand(digest, top, self._host, self._context)
        return digest

    def dependencies(self, folder: Path) -> Dependencies:
        _, source, places = self._sandbox(folder)
        return Dependencies.sample(read_ninja_deps(self._ask_ninja(folder, "deps"), source, places.build))

    def _ask_ninja(self, folder: Path, *tool: str) -> str:
        sandbox, _, places = self._sandbox(folder)
        chunks: list[str] = []
        sandbox.run(["ninja", "-t", *tool], places.build, chunks.append, self._context, Bounds(_COMMAND_SECONDS))
        return "".join(chunks)

    def _configure(self, folder: Path, *, fresh: bool, pch: bool) -> bool:
        sandbox, source, places = self._sandbox(folder)
        definitions = self.steps.definitions(places if pch else replace(places, pch=None))
        argv = ["cmake", *["--fresh"] * fresh, "-GNinja", "-Wno-dev", "--no-warn-unused-cli", "--log-level=NOTICE"]
        argv += [f"-S{source}/{self.steps.root}", f"-B{places.build}", _SELF_CONTAINED]
        argv += [f"-D{name}={value}" for name, value in definitions.items()]
        return self._run(sandbox, [*argv, *self._recipe.cmake_args], places.build)

    def _ninja(self, folder: Path, arguments: Sequence[str]) -> bool:
        sandbox, _, places = self._sandbox(folder)
        jobs = str(self._options.jobs or len(os.sched_getaffinity(0)))
        sandbox.env["CMAKE_BUILD_PARALLEL_LEVEL"] = jobs  # for nested builds
        return self._run(sandbox, ["ninja", f"-j{jobs}", *arguments], places.build)

    def _sandbox(self, folder: Path) -> tuple[Sandbox, str, Places]:
        """The same paths in every workspace on every node, which ccache and precompiled headers need."""
        ccache = self._host.home / "ccache"
        for needed in (folder, ccache):
            needed.mkdir(exist_ok=True)
        sandbox, host = self._host.sandbox(self._workspace)
        sandbox.env |= ENVIRONMENT | {
            "PATH": ":".join([f"{host}/bin", *SYSTEM_PATH]),
            "CCACHE_DIR": sandbox.mount(ccache, "ccache", writable=True),
            "CCACHE_MAXSIZE": f"{self._options.ccache_gb}G",
            "CCACHE_STATSLOG": f"{sandbox.env['TMPDIR']}/ccache.log",
        }
        if shared := self._options.shared_ccache:  # a folder, because the sandbox has no network
            shared.mkdir(parents=True, exist_ok=True)
            inside = sandbox.mount(shared, "shared-ccache", writable=True)
            sandbox.env["CCACHE_REMOTE_STORAGE"] = f"file:{quote(inside)}|update-mtime=true"
        source = sandbox.mount(self.steps.source, "src", writable=True)
        build_folder = sandbox.mount(folder, BUILD_MOUNT, writable=True)
        pch = sandbox.mount(PCH_FOLDER, "pch")
        sandbox.env["CCACHE_PREFIX"] = f"/bin/bash {pch}/fallback.sh"
        return sandbox, source, Places(build_folder, host, pch)

    def _run(self, sandbox: Sandbox, argv: Sequence[str], cwd: str) -> bool:
        chunks: list[str] = []

        def receive(text: str) -> None:
            chunks.append(text)
            self._context.log(text)

        kills = oom_kills()
        ended = sandbox.run(argv, cwd, receive, self._context, Bounds(_COMMAND_SECONDS))
        self.cpu_seconds += ended.cpu_seconds
        output = "".join(chunks).replace("\0", "")
        self.output = (
            output[max(output.find("FAILED: "), 0) :][:_KEPT_OUTPUT] if "FAILED: " in output else output[-_KEPT_OUTPUT:]
        )
        if ended.code:  # not every tool says that it could not write
            require_room(self._workspace)
        if ended.code and ((fault := _MACHINE_FAULT.search(output)) or ended.code == 137 or oom_kills() > kills):
            cause = fault[0] if fault else "killed"
            raise MachineError(
                f"The machine stopped the build ({cause}); check its disk and memory, or lower 'builds.jobs'."
            )
        return ended.code == 0
