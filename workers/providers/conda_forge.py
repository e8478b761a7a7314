"""Prebuilt releases from a conda channel."""

import re
from dataclasses import dataclass
from pathlib import Path

from app.model.builds.needs import Needs
from app.model.builds.tools import RENAMED, TOOLS
from app.model.revisions import version_key
from workers.context import TaskContext
from workers.packages import conda
from workers.packages.installed import Installed, link, mend_libcxx
from workers.run.toolchain import Toolchain

# Other builds, such as cling_* and root_*, are forks.
_UPSTREAM_BUILD = r"^(default|h[0-9a-f]|[0-9]).*$"
# The same headers and libraries for every clang: old enough for 13 to read, and new enough to have __bf16's helpers.
_CLANG_COMPANIONS = ["sysroot_linux-64 2.28.*", "libstdcxx-devel_linux-64 13.4.*", "libgcc-devel_linux-64 13.4.*"]
_TRIPLE = "x86_64-conda-linux-gnu"
# conda's programs find their own libraries, and most of those would only confuse the system's programs.
_RUNTIMES = "runtimes"
_TEST_TOOLS = {"FileCheck", "count", "not", "obj2yaml", "split-file", "yaml2obj"}
_CUDA_CALLS_CLANG_TOOLS = 16  # before that, only with flags for the experimental driver
_LIBCXX_HEADERS_APART = 16  # from this major on they have a package of their own


@dataclass(frozen=True)
class CondaReleases:
    needs: Needs
    channel: str
    cache: Path
    context: TaskContext
    offload_helpers: bool = True
    """The bundler and its kin. Some releases lack them, and a compile for one side calls none."""

    @property
    def name(self) -> str:
        return "-".join([self.channel, *self._packages, *self.needs.offload])

    def versions(self) -> set[str]:
        wanted = [*self._packages, "libcxx-devel"] if "libcxx" in self._packages else self._packages
        known = conda.versions_of(self.cache, self.channel, wanted, self.context, _UPSTREAM_BUILD)
        released = (v for v in known[self._packages[0]] if re.fullmatch(r"\d+\.\d+\.\d+", v))
        return {v for v in released if all(v in known[package] for package in self._packages_of(v))}

    def toolchain(self, version: str) -> Toolchain:
        packages = self._packages_of(version)
        installed = Installed.with_just([self.channel, *packages], f"LLVM-{version}", self.cache)

        def install() -> None:
            specs = [f"{package}[version='=={version}', build='{_UPSTREAM_BUILD}']" for package in packages]
            specs += _CLANG_COMPANIONS if "clang" in packages else []
            conda.install(self.cache, installed.folder, f"LLVM {version}", specs, self.context, channel=self.channel)
            _finish(installed.folder)

        installed.ensure(packages, install, self.context)
        return Toolchain(installed.folder, True, library_folders=[_RUNTIMES])

    @property
    def _packages(self) -> list[str]:
        needs = self.needs
        packages = {*map(_package_of, needs.tools), *({"lld", "mlir"} & {*needs.projects})}
        packages |= {"clang-tools"} if needs.offload and self.offload_helpers else set()
        packages |= {"clang"} if needs.offload or "clang-tools" in packages else set()
        packages |= {"libcxx" if runtime == "libc++" else runtime for runtime in needs.runtimes}
        return sorted(packages)

    def _packages_of(self, version: str) -> list[str]:
        major, packages = version_key(version)[0], self._packages
        is_plain_cuda = self.needs.offload == ("cuda",) and "clang-tools" not in map(_package_of, self.needs.tools)
        if is_plain_cuda and major < _CUDA_CALLS_CLANG_TOOLS:
            packages = [package for package in packages if package != "clang-tools"]
        return [*packages, "libcxx-devel"] if "libcxx" in packages and major >= _LIBCXX_HEADERS_APART else packages


def _package_of(tool: str) -> str:
    projects = TOOLS[tool].projects
    if not projects:
        return "llvmdev" if tool in _TEST_TOOLS else "llvm-tools"
    if projects[0] != "clang" or TOOLS[tool].target == "clang":
        return projects[0]
    return tool if tool == "clang-format" else "clang-tools"


def _finish(prefix: Path) -> None:
    """Give each tool the name that commands use, and free it from this folder's path and the node's C++ runtime."""
    for runtime in prefix.glob("lib/gcc/*/*/libgcc_s.so"):  # the linker then takes the static libraries beside it
        runtime.with_name("libstdc++.so").unlink(missing_ok=True)
        runtime.unlink()  # it is a hard link into the cache of packages
        # Only the unwinder is shared, as libc++abi needs. Any node's copy has that.
        runtime.write_text("GROUP ( -lgcc libgcc_s.so.1 )\n")
    for headers in prefix.glob("lib/gcc/*/*/include/c++"):  # clang 14 looks for them only where older GCCs had them
        (prefix / _TRIPLE / "include/c++").mkdir(parents=True, exist_ok=True)
        link(prefix / _TRIPLE / "include/c++" / headers.parent.parent.name, headers)
    for config in prefix.glob("bin/*.cfg"):
        if str(prefix) in (text := config.read_text()):
            config.write_text(text.replace(str(prefix), "<CFGDIR>/.."))
    mend_libcxx(prefix)
    (prefix / _RUNTIMES).mkdir(exist_ok=True)
    for library in prefix.glob("lib/libc++*"):
        link(prefix / _RUNTIMES / library.name, library)
    for tool in (prefix / "libexec" / "llvm").glob("*"):
        link(prefix / "bin" / tool.name, tool)
    for alias, name in {"clang++": "clang", **RENAMED}.items():
        link(prefix / "bin" / alias, prefix / "bin" / name)
