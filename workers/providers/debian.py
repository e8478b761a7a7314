"""Prebuilt releases from Debian, which has OpenMP's device runtime and flang, and some that conda-forge lacks."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from app.errors import InputError, MachineError
from app.model.builds.needs import Needs
from app.model.gpu.equipment import vendor_of
from app.model.gpu.offload import TRIPLES
from workers.blocking import locked
from workers.context import TaskContext
from workers.packages import libraries
from workers.packages.debian import Debian
from workers.packages.host import Host
from workers.packages.installed import Installed, link, mend_libcxx
from workers.providers import device_runtime
from workers.run.toolchain import Toolchain

SUITES = ("bookworm", "trixie", "sid")  # the older suite's build of a release is preferred
_LIBRARY_FOLDERS = (*libraries.FOLDERS, "usr/lib/llvm-*/lib", "usr/lib/llvm-*/lib/*-linux-gnu")
OWN_BUILD_OF_DEVICE_RUNTIME = 22  # the major from which it is built apart from the host's
# With {0} for the major. A name with ? is taken where it exists.
_PACKAGES = {
    "llvm": "llvm-{0} llvm-{0}-runtime llvm-{0}-tools llvm-{0}-linker-tools",
    "clang": "clang-{0} clang-tools-{0} clang-format-{0} libclang-common-{0}-dev lld-{0}",
    "clang-tools-extra": "clang-tidy-{0} clangd-{0}",
    "lld": "lld-{0}",
    "mlir": "mlir-{0}-tools",
    "polly": "libpolly-{0}-dev?",
    "flang": "flang-{0} libflang-{0}-dev?",
    "openmp": "libomp-{0}-dev liboffload-{0}-dev?",
    "compiler-rt": "libclang-rt-{0}-dev?",
    "libc++": "libc++-{0}-dev libc++abi-{0}-dev libunwind-{0}-dev",
}


@dataclass(frozen=True)
class DebianReleases:
    """Those of one suite."""

    needs: Needs
    suite: str
    cache: Path
    host: Host
    context: TaskContext

    @property
    def name(self) -> str:
        return "-".join(["debian", self.suite, *self._parts])

    def versions(self) -> set[str]:
        return set(self._offered)

    def toolchain(self, version: str) -> Toolchain:
        installed = Installed.with_just(self._parts, f"debian-{version}", self.cache)
        installed.ensure(self._parts, partial(self._unpack, version, installed.folder), self.context)
        replaced = libraries.replacements(installed.folder)
        toolchain = Toolchain(installed.folder, True, system_libraries=replaced, library_folders=_LIBRARY_FOLDERS)
        major = version.partition(".")[0]
        if "openmp" in self.needs.offload and int(major) >= OWN_BUILD_OF_DEVICE_RUNTIME:  # Debian leaves it out
            for triple in sorted({TRIPLES[vendor_of(each)] for each in self.needs.architectures}):
                if not (runtime := installed.folder / f"usr/lib/llvm-{major}/lib" / triple).exists():
                    with locked(installed.lock, self.context):
                        self._add_device_runtime(major, toolchain, runtime)
        return toolchain

    def _add_device_runtime(self, major: str, toolchain: Toolchain, into: Path) -> None:
        if into.exists():  # another process has built it meanwhile
            return
        self.context.announce(f"Building OpenMP's device runtime of LLVM {major} for {into.name}")
        with self.host.scratch() as folder:
            self._unpack_source(f"llvm-toolchain-{major}", folder / "src")
            device_runtime.build(toolchain, into.name, folder, self.host, self.context, into)

    def _unpack_source(self, package: str, into: Path) -> str:
        """Mirrors often lack a suite's sources, and any suite's will do."""
        *first, last = (Debian(self.cache, suite, self.context) for suite in SUITES)
        for debian in first:
            with suppress(MachineError):
                return debian.source(package, into, device_runtime.SOURCES)
        return last.source(package, into, device_runtime.SOURCES)

    def _unpack(self, version: str, root: Path) -> None:
        if version not in self._offered:
            raise InputError(f"Debian no longer has release {version} with these tools.")
        major = version.partition(".")[0]
        self.context.announce(f"Installing LLVM {version} from Debian's packages into {root}")
        self._debian.install(self._offered[version], root)
        prefix = root / "usr" / "lib" / f"llvm-{major}"
        link(prefix / "bin/flang", prefix / "bin/flang-new")
        link(prefix / "bin/flang-new", prefix / "bin/flang")
        link(root / "bin", prefix / "bin")
        mend_libcxx(prefix)

    @property
    def _parts(self) -> list[str]:
        brought_along = {"mlir": "flang", "lld": "clang"}
        projects = {name for name in self.needs.projects if brought_along.get(name) not in self.needs.projects}
        return sorted({"llvm", *projects, *self.needs.runtimes, *({"openmp"} & {*self.needs.offload})})

    @cached_property
    def _debian(self) -> Debian:
        return Debian(self.cache, self.suite, self.context)

    @cached_property
    def _offered(self) -> dict[str, list[str]]:
        """Version -> its packages."""
        offered, names = {}, [name for part in self._parts for name in _PACKAGES[part].split()]
        known = self._debian.versions("|".join(re.escape(name.rstrip("?")).replace(r"\{0\}", r"\d+") for name in names))
        for major in {name.removeprefix("llvm-") for name in known if re.fullmatch(r"llvm-\d+", name)}:
            wanted = [name.format(major) for name in names]
            release = re.match(r"(?:\d+:)?(\d+\.\d+\.\d+)-", known[f"llvm-{major}"])
            if release and all(name in known or name.endswith("?") for name in wanted):
                offered[release[1]] = sorted({name.rstrip("?") for name in wanted} & known.keys())
        return offered
