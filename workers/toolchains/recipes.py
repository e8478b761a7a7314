"""How each recipe configures a tree, what it builds, and what of the result is the toolchain."""

from dataclasses import dataclass
from pathlib import Path

from app.domain.needs import Needs
from app.domain.tools import TOOLS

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


@dataclass(frozen=True)
class CMakeRecipe:
    """Any CMake project: its default target, with the build folder as the toolchain."""

    needs: Needs
    source: Path

    root = "."

    def definitions(self, pch_folder: str | None) -> dict[str, str]:
        flags = " ".join(["-O2"] * self.needs.optimize + ["-DNDEBUG"] * (not self.needs.assertions))
        return {"CMAKE_C_FLAGS": flags, "CMAKE_CXX_FLAGS": flags}

    def targets(self) -> list[str]:
        return []

    def toolchain(self, build: Path) -> list[Path]:
        files = (path for path in build.rglob("*") if path.is_symlink() or not path.is_dir())
        return [path for path in files if not _BOOKKEEPING & set(path.relative_to(build).parts)]


class LLVMRecipe(CMakeRecipe):
    """Only the tools and back ends that the job needs."""

    root = "llvm"

    def definitions(self, pch_folder: str | None) -> dict[str, str]:
        definitions = dict.fromkeys(_LLVM_OFF + _CLANG_OFF * ("clang" in self.needs.projects), "OFF") | {
            "CMAKE_BUILD_TYPE": "Release",
            "LLVM_ENABLE_ASSERTIONS": "ON" if self.needs.assertions else "OFF",
            "LLVM_ENABLE_PROJECTS": ";".join(self.needs.projects),
            "LLVM_TARGETS_TO_BUILD": ";".join(self.needs.backends),
        }
        for language in ("C", "CXX"):
            level = "-O2" if self.needs.optimize else "-O0"
            definitions[f"CMAKE_{language}_FLAGS"] = "-w"
            definitions[f"CMAKE_{language}_FLAGS_RELEASE"] = level if self.needs.assertions else f"{level} -DNDEBUG"
        if pch_folder:
            return definitions | {"CMAKE_PROJECT_LLVM_INCLUDE": f"{pch_folder}/inject.cmake"}
        return definitions | {"CMAKE_DISABLE_PRECOMPILE_HEADERS": "ON"}

    def targets(self) -> list[str]:
        return sorted({self._target(tool) for tool in self.needs.tools})

    def toolchain(self, build: Path) -> list[Path]:
        # The folder also holds tools from other jobs' commits, which must not come along.
        programs = {(build / "bin" / target).resolve() for target in self.targets()}
        files = [path for path in (build / "bin").iterdir() if path.resolve() in programs]
        return files + (list((build / "lib").glob("clang")) if "clang" in self.needs.projects else [])

    def _target(self, tool: str) -> str:
        return TOOLS[tool].target


RECIPES = {"cmake": CMakeRecipe, "llvm": LLVMRecipe}
