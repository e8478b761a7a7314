"""How each recipe configures a tree, what it builds, and what of the result is the toolchain."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from app.model.builds.needs import Needs
from app.model.builds.tools import EXPERIMENTAL, RENAMED, TOOLS
from workers.building.runtimes import Runtimes
from workers.building.tree import Tree

PCH_FOLDER = Path(__file__).with_name("pch")
ENVIRONMENT = {"CC": "clang", "CXX": "clang++", "LDFLAGS": "-fuse-ld=lld", "SOURCE_DATE_EPOCH": "315532800"}
_ALWAYS = {
    "CMAKE_EXE_LINKER_FLAGS": "-fuse-ld=lld -static-libstdc++ -static-libgcc",
    "CMAKE_SUPPRESS_REGENERATION": "ON",  # the workspace knows better when CMake must run again
}
_LLVM_OFF = [
    "LLVM_APPEND_VC_REV",  # it would relink everything at each commit, and make no two toolchains identical
    *(f"LLVM_INCLUDE_{part}" for part in ("TESTS", "BENCHMARKS", "EXAMPLES", "DOCS")),
    *(f"LLVM_ENABLE_{part}" for part in ("WARNINGS", "PLUGINS", "BINDINGS")),
    # Libraries that another node may lack.
    *(f"LLVM_ENABLE_{library}" for library in ("ZLIB", "ZSTD", "LIBXML2", "TERMINFO", "LIBEDIT", "LIBPFM")),
]
_CLANG_OFF = ["CLANG_ENABLE_STATIC_ANALYZER", "CLANG_ENABLE_ARCMT", "CLANG_ENABLE_CIR", "CLANG_PLUGIN_SUPPORT"]
_BOOKKEEPING = {"CMakeFiles", "CMakeCache.txt", "build.ninja", ".ninja_log", ".ninja_deps", "compile_commands.json"}
# What the driver calls when it offloads. Each version has some of them.
_OFFLOAD_HELPERS = [
    *(f"clang/tools/clang-{name}" for name in ("linker-wrapper", "nvlink-wrapper")),
    *(f"clang/tools/clang-offload-{name}" for name in ("bundler", "packager", "wrapper")),
    *(f"llvm/tools/{name}" for name in ("llvm-offload-binary", "llvm-link", "llvm-objcopy", "llc", "opt")),
]
_SWITCHES = {"analyzer": "CLANG_ENABLE_STATIC_ANALYZER", "mlir-tests": "MLIR_INCLUDE_TESTS"}
_STAGE = "toolchain"
_BESIDE_THE_PROGRAMS = {
    "clang": ["lib/clang/**/*"],
    "flang": ["include/flang/*.mod", "lib/libFortran[RD_]*.a", "lib/libflang_rt*.a"],
}


@dataclass(frozen=True)
class Places:
    """Folders, by the paths that the build sees."""

    source: str
    build: str
    host: str
    pch: str | None
    hooks: str


@dataclass(frozen=True)
class CMakeRecipe:
    """Any CMake project: its default target, with the build folder as the toolchain."""

    needs: Needs
    tree: Tree

    root = "."

    def instructions(self, places: Places) -> str:
        """All that the build is told."""
        configuring = [self.cmake_arguments(each) for each in (places, replace(places, pch=None))]
        return repr((configuring, self.targets(), self.runtime_targets(), self.extra_files(), self.aliases()))

    def cmake_arguments(self, places: Places) -> list[str]:
        quiet = ["-Wno-dev", "--no-warn-unused-cli", "--log-level=NOTICE"]
        definitions = (f"-D{name}={value}" for name, value in sorted((_ALWAYS | self.definitions(places)).items()))
        return ["-GNinja", *quiet, f"-S{places.source}/{self.root}", f"-B{places.build}", *definitions]

    def definitions(self, places: Places) -> dict[str, str]:
        flags = ["-O2"] if self.needs.optimize else []
        if not self.needs.assertions:
            flags.append("-DNDEBUG")
        return dict.fromkeys(("CMAKE_C_FLAGS", "CMAKE_CXX_FLAGS"), " ".join(flags))

    def targets(self) -> list[str]:
        return []

    def programs(self) -> list[str]:
        """The targets that are stored as their objects."""
        return []

    def runtime_targets(self) -> list[str]:
        """What is then built by the compiler that was just built."""
        return []

    def extra_files(self) -> list[str]:
        """Patterns for what the toolchain takes from the build folder, besides its programs."""
        return []

    def aliases(self) -> dict[str, str]:
        """Further names of the programs."""
        return {}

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
        return Runtimes(self.needs, self.tree)

    def definitions(self, places: Places) -> dict[str, str]:
        off = _LLVM_OFF + _CLANG_OFF if "clang" in self.needs.projects else _LLVM_OFF
        definitions = dict.fromkeys(off, "OFF") | {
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
            # flang does this through 18. For the node's clang it is an error, which -w leaves on.
            definitions["CMAKE_CXX_FLAGS"] += " -Wno-missing-template-arg-list-after-template-kw"
        if runtimes := self._runtimes.definitions(places.build, places.host):
            definitions |= runtimes | {"CMAKE_INSTALL_PREFIX": f"{places.build}/{_STAGE}"}
        if places.pch:
            return definitions | {"CMAKE_PROJECT_LLVM_INCLUDE": f"{places.pch}/inject.cmake"}
        return definitions | {"CMAKE_DISABLE_PRECOMPILE_HEADERS": "ON"}

    def targets(self) -> list[str]:
        headers = ["clang-resource-headers"] if "clang-tools-extra" in self.needs.projects else []  # clang has its own
        return self.programs() + headers + self._runtimes.ordinary_targets

    def runtime_targets(self) -> list[str]:
        return self._runtimes.targets

    def missing(self, build: Path) -> list[str]:
        return self._runtimes.missing([path.name for top in (_STAGE, "lib/clang") for path in (build / top).rglob("*")])

    def toolchain(self, build: Path) -> tuple[Path, list[Path]]:
        programs = {(build / "bin" / target).resolve() for target in self.programs()}
        wanted = [path for path in (build / "bin").iterdir() if path.resolve() in programs]
        wanted += [path for pattern in self.extra_files() for path in build.glob(pattern)]
        stage = build / _STAGE  # the runtimes are there already
        for path in wanted:
            if not path.is_dir() and not os.path.lexists(target := stage / path.relative_to(build)):
                target.parent.mkdir(parents=True, exist_ok=True)
                os.link(path, target, follow_symlinks=False)
        for alias, program in self.aliases().items():
            (stage / "bin" / alias).unlink(missing_ok=True)
            (stage / "bin" / alias).symlink_to(program)
        return super().toolchain(stage)

    def extra_files(self) -> list[str]:
        libraries = ["lib/*.so", "lib/*.so.*"]  # with BUILD_SHARED_LIBS and its like
        return libraries + [each for project in self.needs.projects for each in _BESIDE_THE_PROGRAMS.get(project, [])]

    def aliases(self) -> dict[str, str]:
        renamed = sorted(RENAMED.keys() & self.needs.tools)
        names = {alias: self._target(name) for name in renamed for alias in sorted({name, RENAMED[name]})}
        return {alias: program for alias, program in names.items() if alias != program}

    def programs(self) -> list[str]:
        targets = {TOOLS[tool].target for tool in self.needs.tools} | set(self._runtimes.projects)
        if self.needs.offload:
            # flang has clang link its device code.
            targets |= {"clang", *(Path(folder).name for folder in _OFFLOAD_HELPERS if self.tree.has(folder))}
        return sorted(map(self._target, targets))

    def _target(self, name: str) -> str:
        """What this tree calls a tool that was renamed."""
        if name not in RENAMED:
            return name
        if name.startswith("mlir"):
            return "mlir-runner" if self.tree.has("mlir/tools/mlir-runner") else "mlir-cpu-runner"
        is_new = self.tree.says("flang/tools/flang-driver/CMakeLists.txt", "add_flang_tool(flang-new")
        return "flang-new" if is_new else "flang"


RECIPES = {"cmake": CMakeRecipe, "llvm": LLVMRecipe}
