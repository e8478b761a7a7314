"""How each recipe configures a tree, what it builds, and what of the result is the toolchain."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from app.domain.builds.needs import Needs
from app.domain.builds.tools import EXPERIMENTAL, RENAMED, TOOLS
from workers.toolchains.host import remove_tree
from workers.toolchains.runtimes import Runtimes

PCH_FOLDER = Path(__file__).with_name("pch")
_LLVM_OFF = [
    "LLVM_APPEND_VC_REV",  # it would relink everything at each commit, and make no two toolchains identical
    *(f"LLVM_INCLUDE_{part}" for part in ("TESTS", "BENCHMARKS", "EXAMPLES", "DOCS")),
    *(f"LLVM_ENABLE_{part}" for part in ("WARNINGS", "PLUGINS", "BINDINGS")),
    # Libraries that another node may lack.
    *(f"LLVM_ENABLE_{library}" for library in ("ZLIB", "ZSTD", "LIBXML2", "TERMINFO", "LIBEDIT", "LIBPFM")),
]
_CLANG_OFF = ["CLANG_ENABLE_STATIC_ANALYZER", "CLANG_ENABLE_ARCMT", "CLANG_PLUGIN_SUPPORT"]
_BOOKKEEPING = {"CMakeFiles", "CMakeCache.txt", "build.ninja", ".ninja_log", ".ninja_deps", "compile_commands.json"}
# What the driver calls when it offloads. Each version has some of them.
_OFFLOAD_HELPERS = [
    *(f"clang/tools/clang-{name}" for name in ("linker-wrapper", "nvlink-wrapper")),
    *(f"clang/tools/clang-offload-{name}" for name in ("bundler", "packager", "wrapper")),
    *(f"llvm/tools/{name}" for name in ("llvm-offload-binary", "llvm-link", "llvm-objcopy", "llc", "opt")),
]
_SWITCHES = {"analyzer": "CLANG_ENABLE_STATIC_ANALYZER", "mlir-tests": "MLIR_INCLUDE_TESTS"}
_STAGE = "toolchain"


@dataclass(frozen=True)
class Places:
    """Folders, by the paths that the build sees."""

    build: str
    host: str
    pch: str | None


@dataclass(frozen=True)
class CMakeRecipe:
    """Any CMake project: its default target, with the build folder as the toolchain."""

    needs: Needs
    source: Path

    root = "."

    @property
    def keeps_its_configuration(self) -> bool:
        """While no CMake file changes. A project that lists its sources by a pattern would not."""
        return False

    def clear(self, build: Path) -> None:
        """Remove what the build system would not notice to be stale."""

    def definitions(self, places: Places) -> dict[str, str]:
        flags = " ".join(["-O2"] * self.needs.optimize + ["-DNDEBUG"] * (not self.needs.assertions))
        return {"CMAKE_C_FLAGS": flags, "CMAKE_CXX_FLAGS": flags}

    def targets(self) -> list[str]:
        return []

    def programs(self) -> list[str]:
        """The targets that are stored as their objects."""
        return []

    def runtime_targets(self) -> list[str]:
        """What is then built by the compiler that was just built."""
        return []

    def missing(self, build: Path) -> list[str]:
        """What a build that succeeded should have made, and did not."""
        return []

    def toolchain(self, build: Path) -> tuple[Path, list[Path]]:
        """Its top folder, and its files."""
        files = (path for path in build.rglob("*") if path.is_symlink() or not path.is_dir())
        return build, [path for path in files if not _BOOKKEEPING & set(path.relative_to(build).parts)]


class LLVMRecipe(CMakeRecipe):
    """Only the tools, back ends and runtimes that the job needs."""

    root = "llvm"

    @property
    def _runtimes(self) -> Runtimes:
        return Runtimes(self.needs, self.source)

    @property
    def keeps_its_configuration(self) -> bool:
        return not self._runtimes.names  # `clear` removes files of theirs that only CMake writes

    def clear(self, build: Path) -> None:
        # A new clang reconfigures the runtimes, but leaves the old one's objects in place.
        for stale in (
            build / _STAGE,
            *build.glob("runtimes/*-bins"),
            *build.glob("runtimes/*-stamps"),
            *build.glob("lib/clang/*/lib"),
            *build.glob("lib/clang/*/finclude"),
        ):
            remove_tree(stale)

    def definitions(self, places: Places) -> dict[str, str]:
        definitions = dict.fromkeys(_LLVM_OFF + _CLANG_OFF * ("clang" in self.needs.projects), "OFF") | {
            "CMAKE_BUILD_TYPE": "Release",
            "LLVM_ENABLE_ASSERTIONS": "ON" if self.needs.assertions else "OFF",
            "LLVM_ENABLE_PROJECTS": ";".join(sorted({*self.needs.projects, *self._runtimes.projects})),
            "LLVM_TARGETS_TO_BUILD": ";".join(name for name in self.needs.backends if name not in EXPERIMENTAL),
            "LLVM_EXPERIMENTAL_TARGETS_TO_BUILD": ";".join(
                name for name in self.needs.backends if name in EXPERIMENTAL
            ),
        }
        definitions |= {_SWITCHES[feature]: "ON" for feature in self.needs.features if feature in _SWITCHES}
        for language in ("C", "CXX"):
            level = "-O2" if self.needs.optimize else "-O0"
            definitions[f"CMAKE_{language}_FLAGS"] = "-w"
            definitions[f"CMAKE_{language}_FLAGS_RELEASE"] = level if self.needs.assertions else f"{level} -DNDEBUG"
        if "flang" in self.needs.projects:
            definitions |= {"FLANG_BUILD_NEW_DRIVER": "ON", "FLANG_ENABLE_FLANG_RT": "OFF"}
        if runtimes := self._runtimes.definitions(places.build, places.host):
            definitions |= runtimes | {"CMAKE_INSTALL_PREFIX": f"{places.build}/{_STAGE}"}
        if places.pch:
            return definitions | {"CMAKE_PROJECT_LLVM_INCLUDE": f"{places.pch}/inject.cmake"}
        return definitions | {"CMAKE_DISABLE_PRECOMPILE_HEADERS": "ON"}

    def targets(self) -> list[str]:
        headers = ["clang-resource-headers"] * ("clang-tools-extra" in self.needs.projects)  # clang brings them itself
        return self.programs() + headers + self._runtimes.ordinary_targets

    def runtime_targets(self) -> list[str]:
        return self._runtimes.targets

    def missing(self, build: Path) -> list[str]:
        return self._runtimes.missing([path.name for top in (_STAGE, "lib/clang") for path in (build / top).rglob("*")])

    def toolchain(self, build: Path) -> tuple[Path, list[Path]]:
        # The folder also holds tools from other jobs' commits, which must not come along.
        programs = {(build / "bin" / target).resolve() for target in self.programs()}
        wanted = [path for path in (build / "bin").iterdir() if path.resolve() in programs]
        patterns = {"clang": ["lib/clang/**/*"], "flang": ["include/flang/*.mod", "lib/libFortran[RD_]*.a"]}
        wanted += [path for project in self.needs.projects for p in patterns.get(project, []) for path in build.glob(p)]
        stage = build / _STAGE  # the runtimes are there already
        for path in wanted:
            if not path.is_dir() and not os.path.lexists(target := stage / path.relative_to(build)):
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(path, target, follow_symlinks=False)
        for name in RENAMED.keys() & self.needs.tools:
            for alias in {name, RENAMED[name]} - {self._target(name)}:
                (stage / "bin" / alias).unlink(missing_ok=True)
                (stage / "bin" / alias).symlink_to(self._target(name))
        return super().toolchain(stage)

    def programs(self) -> list[str]:
        targets = {TOOLS[tool].target for tool in self.needs.tools} | set(self._runtimes.projects)
        if self.needs.offload:
            # flang has clang link its device code.
            targets |= {
                "clang",
                *(Path(p).name for p in _OFFLOAD_HELPERS if (self.source / p / "CMakeLists.txt").exists()),
            }
        return sorted(map(self._target, targets))

    def _target(self, name: str) -> str:
        """What this tree calls a tool that was renamed."""
        if name not in RENAMED:
            return name
        if name.startswith("mlir"):
            return "mlir-runner" if (self.source / "mlir/tools/mlir-runner").exists() else "mlir-cpu-runner"
        driver = self.source / "flang/tools/flang-driver/CMakeLists.txt"
        return "flang-new" if driver.exists() and b"add_flang_tool(flang-new" in driver.read_bytes() else "flang"


RECIPES = {"cmake": CMakeRecipe, "llvm": LLVMRecipe}
