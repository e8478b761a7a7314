"""The runtimes of a commit."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from app.model.builds.needs import COMPILER_RT_PARTS, Needs
from app.model.gpu.equipment import Vendor, vendor_of
from app.model.gpu.offload import TRIPLES
from workers.building.tree import Tree
from workers.packages.host import GCC_VERSION

_PLUGINS: dict[Vendor, str] = {"nvidia": "cuda", "amd": "amdgpu"}
_LIBCXX = ["libcxx", "libcxxabi", "libunwind"]
_COMPILERS = {"C": "clang", "CXX": "clang++", "ASM": "clang"}
_HOST_TRIPLE = "x86_64-unknown-linux-gnu"
_PINNED_TRIPLE = "x86_64-conda-linux-gnu"
_BITCODE: dict[Vendor, str] = {"nvidia": "nvptx", "amd": "(amdgpu|amdgcn)"}


@dataclass(frozen=True)
class Runtimes:
    needs: Needs
    tree: Tree

    @property
    def names(self) -> list[str]:
        """For LLVM_ENABLE_RUNTIMES."""
        names = ["openmp"] if "openmp" in self.needs.runtimes else []
        if self._offloads and not self.tree.has("openmp/libomptarget"):  # moved during 19
            names.append("offload")
        # It moved out of flang during 21, and since 23 it also makes the modules that any Fortran may use.
        makes_modules = self._compiles_fortran and not self.tree.has("flang/tools/f18")
        if ("flang" in self.needs.runtimes or makes_modules) and self.tree.has("flang-rt"):
            names.append("flang-rt")
        if "compiler-rt" in self.needs.runtimes:
            names.append("compiler-rt")
        return names + _LIBCXX if "libc++" in self.needs.runtimes else names

    @property
    def targets(self) -> list[str]:
        if self.names == ["flang-rt"] and "flang" not in self.needs.runtimes:
            return ["flang-rt-mod"]
        return ["install-runtimes"] if self.names else []

    @property
    def projects(self) -> list[str]:
        """From 21 on, AMD's device runtime is linked by the same commit's lld."""
        return ["lld"] if self._device_triples or ("offload" in self.names and "AMDGPU" in self.needs.backends) else []

    @property
    def ordinary_targets(self) -> list[str]:
        """The parts of Fortran's runtime that belong to flang's own build."""
        if not self._compiles_fortran:
            return []
        targets = {"flang/tools/f18": "module_files"}
        if "flang" in self.needs.runtimes and not self.tree.has("flang-rt"):
            # For a week it had its new name in its old place.
            is_renamed = self.tree.says("flang/runtime/CMakeLists.txt", "flang_rt.runtime")
            library = "flang_rt.runtime" if is_renamed else "FortranRuntime"
            targets |= {"flang/runtime": library, "flang/runtime/FortranMain": "Fortran_main"}
        return [target for folder, target in targets.items() if self.tree.has(folder)]

    def definitions(self, build: str, host: str) -> dict[str, str]:
        if not self.names:
            return {}
        names, options = self.names, self._options(host)
        # Each triple is a nested build of its own, always by the commit's clang.
        triples = {triple: {"LLVM_ENABLE_RUNTIMES": "openmp"} for triple in self._device_triples}
        if self._uses_host_compiler:
            options |= self._host_compiler_options(build, host)
            if "libcxx" in names:  # it supports only the newest compilers
                names = [name for name in names if name not in _LIBCXX]
                triples[_HOST_TRIPLE] = self._common_options(host) | {"LLVM_ENABLE_RUNTIMES": ";".join(_LIBCXX)}
        elif "compiler-rt" in names:
            options |= _against_pinned_system(host)
        return {
            "LLVM_ENABLE_RUNTIMES": ";".join(names),
            "RUNTIMES_CMAKE_ARGS": ";".join(f"-D{name}={value}" for name, value in options.items()),
            "LLVM_RUNTIME_TARGETS": ";".join(["default", *triples] if triples else []),
            **self._compiler_rt_options,
            **{f"RUNTIMES_{triple}_{name}": value for triple in triples for name, value in triples[triple].items()},
        }

    def missing(self, installed: Sequence[str]) -> list[str]:
        """LLVM's build skips a runtime that it cannot make, and still succeeds."""
        expected = {"libomp": r"libomp\.so"} if "openmp" in self.names else {}
        for name in self._architectures:
            bitcode = rf"libomptarget(-new)?-{_BITCODE[vendor_of(name)]}(-{name})?\.bc"
            expected[f"the device runtime for {name}"] = bitcode
        if self._offloads:
            expected["libomptarget"] = r"libomptarget\.so"
        if "flang-rt" in self.names:
            expected |= {"flang-rt": r"libflang_rt.*"} if "flang" in self.needs.runtimes else {}
            expected |= {} if self.tree.has("flang/tools/f18") else {"Fortran's modules": r"iso_c_binding\.mod"}
        if "libcxx" in self.names:
            expected["libc++"] = r"libc\+\+\.so"
        for part in self._compiler_rt_parts:
            expected[f"compiler-rt's {part}"] = rf"libclang_rt\.{part}.*"
        return [what for what, pattern in expected.items() if not any(re.fullmatch(pattern, n) for n in installed)]

    def _common_options(self, host: str) -> dict[str, str]:
        level = "-O2" if self.needs.optimize else "-O0"
        return {
            "CMAKE_C_FLAGS_RELEASE": level,
            "CMAKE_CXX_FLAGS_RELEASE": level,
            "CMAKE_POSITION_INDEPENDENT_CODE": "ON",  # a static library's compiles then hit those of its shared twin
            # Older lists of exports name symbols that do not exist, which lld refuses unless told.
            "CMAKE_SHARED_LINKER_FLAGS": f"-fuse-ld=lld -Wl,--undefined-version,-rpath,{host}/lib",
            **{
                f"{library}_INCLUDE_{part}": "OFF"
                for library in ("LIBCXX", "LIBCXXABI")
                for part in ("TESTS", "BENCHMARKS")
            },
        }

    def _options(self, host: str) -> dict[str, str]:
        """For the nested build, where | separates a list's items. Each version ignores the names of the others."""
        nvidia, amd = ([name for name in self._architectures if vendor_of(name) == vendor] for vendor in TRIPLES)
        return {
            **self._common_options(host),
            "OPENMP_ENABLE_LIBOMPTARGET": _on(self._offloads),
            "OPENMP_ENABLE_OMPT_TOOLS": "OFF",
            "LIBOMP_OMPD_SUPPORT": "OFF",
            "LIBOMPTARGET_DEVICE_ARCHITECTURES": "|".join(self._architectures),
            # An empty list is an error: this one from 14 to 16, and the one above from 17 to 19.
            "LIBOMPTARGET_NVPTX_COMPUTE_CAPABILITIES": "|".join(name.removeprefix("sm_") for name in nvidia) or "70",
            "LIBOMPTARGET_BUILD_DEVICERTL_BCLIB": _on(self._architectures),
            "LIBOMPTARGET_AMDGCN_GFXLIST": "|".join(amd),
            "LIBOMPTARGET_BUILD_NVPTX_BCLIB": _on(nvidia),
            "LIBOMPTARGET_BUILD_AMDGCN_BCLIB": _on(amd),
            "LIBOMPTARGET_BUILD_CUDA_PLUGIN": _on(nvidia),
            "LIBOMPTARGET_BUILD_AMDGPU_PLUGIN": _on(amd),
            "LIBOMPTARGET_PLUGINS_TO_BUILD": "|".join(_PLUGINS[vendor] for vendor in self._vendors) or "host",
            # Nothing of this node's drivers or libraries may be linked in: the toolchain must run on any other.
            "LIBOMPTARGET_FORCE_DLOPEN_LIBCUDA": "ON",
            "LIBOMPTARGET_FORCE_DLOPEN_LIBHSA": "ON",
            **{f"CMAKE_DISABLE_FIND_PACKAGE_{name}": "ON" for name in ("CUDA", "CUDAToolkit", "hsa-runtime64")},
            "hsa-runtime64_FOUND": "0",  # AMD's plugin tests its value, and fails if it has none
            "LIBOMPTARGET_DEP_LIBELF_INCLUDE_DIR": f"{host}/include",
            "LIBOMPTARGET_DEP_LIBELF_LIBRARIES": f"{host}/lib/libelf.so",
        }

    def _host_compiler_options(self, build: str, host: str) -> dict[str, str]:
        return {
            **{f"CMAKE_{language}_COMPILER": f"{host}/bin/{name}" for language, name in _COMPILERS.items()},
            "CMAKE_SYSROOT": f"{host}/{_PINNED_TRIPLE}/sysroot",  # it is told another triple than its own
            # The commit's omp.h is written where only its own clang would look.
            "CMAKE_CXX_FLAGS": f"-iquote {build}/lib/clang/{self.tree.major_version()}/include",
        }

    @property
    def _uses_host_compiler(self) -> bool:
        """A clang built at -O0 needs an hour for what the node's compiler does in minutes, and ccache then keeps.

        Older trees make the device runtime in the same build as the host's, and flang's modules need their flang.
        """
        portable = {"openmp", "compiler-rt"} & {*self.names}
        return (
            bool(portable)
            and "flang-rt" not in self.names
            and self.tree.has("openmp/device")
            and not self.needs.optimize
        )

    @property
    def _compiler_rt_options(self) -> dict[str, str]:
        """LLVM hands all names that start so to the nested builds."""
        if "compiler-rt" not in self.names:
            return {}
        parts = self._compiler_rt_parts
        sanitizers = [part for part in parts if part not in ("fuzzer", "profile")]
        if "fuzzer" in parts:
            sanitizers.append("ubsan")
        return {
            "COMPILER_RT_DEFAULT_TARGET_ONLY": "ON",
            "COMPILER_RT_BUILD_SANITIZERS": _on(sanitizers),
            # ubsan comes with any of them, and has no name of its own in this list.
            "COMPILER_RT_SANITIZERS_TO_BUILD": ";".join("ubsan_minimal" if s == "ubsan" else s for s in sanitizers),
            "COMPILER_RT_BUILD_LIBFUZZER": _on("fuzzer" in parts),
            "COMPILER_RT_BUILD_PROFILE": _on("profile" in parts),
            **{f"COMPILER_RT_BUILD_{part}": "OFF" for part in ("XRAY", "MEMPROF", "ORC", "CTX_PROFILE", "GWP_ASAN")},
        }

    @property
    def _compiler_rt_parts(self) -> list[str]:
        return [part for part in self.needs.features if part in COMPILER_RT_PARTS and "compiler-rt" in self.names]

    @property
    def _compiles_fortran(self) -> bool:
        return bool({"flang", "flang-new", "bbc"} & {*self.needs.tools})

    @property
    def _offloads(self) -> bool:
        """With no architecture, to the host."""
        return "openmp" in self.needs.runtimes and "openmp" in self.needs.offload

    @property
    def _architectures(self) -> Sequence[str]:
        return self.needs.architectures if self._offloads else ()

    @property
    def _vendors(self) -> list[Vendor]:
        return sorted(set(map(vendor_of, self._architectures)))

    @property
    def _device_triples(self) -> list[str]:
        """During 22 the device runtime became a build of its own for each GPU triple."""
        return [TRIPLES[vendor] for vendor in self._vendors] if self.tree.has("openmp/device") else []


def _against_pinned_system(host: str) -> dict[str, str]:
    """The sanitizers measure the system's structures, and new systems lack some that old commits name."""
    gcc = f"{host}/lib/gcc/{_PINNED_TRIPLE}/{GCC_VERSION}"
    headers = " ".join(f"-stdlib++-isystem {gcc}/include/c++{part}" for part in ("", f"/{_PINNED_TRIPLE}"))
    # crypt.h is not in the sysroot.
    libraries = f"-B{gcc} -L{gcc} -L{host}/lib -idirafter {host}/include -Wno-unused-command-line-argument"
    return {
        "CMAKE_SYSROOT": f"{host}/{_PINNED_TRIPLE}/sysroot",
        "CMAKE_C_FLAGS": libraries,
        "CMAKE_ASM_FLAGS": libraries,
        "CMAKE_CXX_FLAGS": f"{headers} {libraries}",
    }


def _on(things: object) -> str:
    return "ON" if things else "OFF"
