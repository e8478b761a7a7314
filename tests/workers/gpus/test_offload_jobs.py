"""What is built for a job, what it runs with, and which jobs are refused."""

from pathlib import Path

import pytest

from app.config import read_toml
from app.errors import InputError
from app.jobs.results import job_result
from app.model.builds.needs import infer_needs
from app.model.gpu.equipment import Equipment, Gpu, Toolkit
from app.model.gpu.offload import compiles
from app.model.gpu.preflight import OldestClang, place
from app.model.nodes import Requirements
from app.model.spec import JobSpec
from examples.history import History
from tests.support.applications import fake_cuda
from tests.support.inline import InlineNode
from workers.context import TaskContext
from workers.gpus.canary import toolchain_canary
from workers.gpus.pool import GpuPool
from workers.gpus.setup import GpuSetup
from workers.gpus.toolkits import DOWNLOADS, find_toolkits
from workers.run.executor import Executor
from workers.run.toolchain import Toolchain

NVIDIA = "-fopenmp -fopenmp-targets=nvptx64-nvidia-cuda -Xopenmp-target=nvptx64-nvidia-cuda -march=sm_80"
ROCM = Toolkit(kind="ROCm", version="6.1", architectures=("gfx90a",))
CUDA = Toolkit(kind="CUDA", version="12.4", architectures=("sm_90",))
BOTH_VENDORS = "clang -fopenmp --offload-arch=gfx90a,sm_90 a.c"
EXAMPLES = sorted((Path(__file__).parents[3] / "examples" / "offload").glob("*/*.toml"))


@pytest.mark.parametrize(
    ("command", "tools", "backends", "runtimes", "architectures"),
    [
        ("llc -mtriple=aarch64 a.ll | FileCheck a.ll", "FileCheck llc", "AArch64", "", ""),
        ("llc nvptx.ll", "llc", "NVPTX", "", ""),
        ("clang --target=riscv64 -c a.c", "clang", "RISCV", "", ""),
        ("mlir-opt a.mlir", "mlir-opt", "NVPTX", "", ""),
        ("clang -fopenmp -c a.c", "clang", "X86", "", ""),
        ("clang -fopenmp a.c", "clang", "X86", "openmp", ""),
        (f"clang++ {NVIDIA} -c a.cpp", "clang clang++", "NVPTX X86", "openmp", "sm_80"),
        (f'FLAGS="{NVIDIA}"\nclang $FLAGS a.c', "clang", "NVPTX X86", "openmp", "sm_80"),
        (BOTH_VENDORS, "clang ld.lld", "AMDGPU NVPTX X86", "openmp", "gfx90a sm_90"),
        ("flang -fopenmp --offload-arch=sm_80 -nogpulib -c a.f90", "flang", "NVPTX X86", "", "sm_80"),
        ("flang-new a.f90", "clang flang-new", "X86", "flang", ""),
        ("clang++ -c a.cu", "clang++", "NVPTX X86", "", ""),
        ("clang -xhip --offload-arch=gfx90a -c a.cpp", "clang ld.lld", "AMDGPU X86", "", "gfx90a"),
    ],
)
def test_only_what_the_commands_need_is_built(command, tools, backends, runtimes, architectures):
    needs = infer_needs(JobSpec(command=command), {"nvptx.ll": b'target triple = "nvptx64-nvidia-cuda"'})
    found = (needs.tools, needs.backends, needs.runtimes, needs.architectures)
    assert tuple(map(" ".join, found)) == (tools, backends, runtimes, architectures)


def placed(toolkits=(*DOWNLOADS, ROCM), **fields):
    spec = JobSpec(**fields)
    return place(spec, {}, infer_needs(spec, {}), toolkits)


@pytest.mark.parametrize(
    ("fields", "toolkit", "cards"),
    [
        ({"command": "llc a.ll"}, "None", ()),
        ({"command": "llc a.ll && ptxas -arch=sm_80 a.s"}, "CUDA 12.2", ()),
        ({"command": "clang -x cuda -nogpuinc -nogpulib --offload-arch=sm_80 -S a.cpp"}, "None", ()),
        ({"command": f"clang {NVIDIA} a.c", "run": "llvm-nm a.out"}, "CUDA 12.2", ()),
        ({"command": f"clang {NVIDIA} a.c", "run": "./a.out"}, "CUDA 12.2", ("sm_80",)),
        ({"command": f"clang {NVIDIA} a.c", "run": "./a.out", "gpu": "nvidia"}, "CUDA 12.2", ("sm_80",)),
        ({"command": f"clang {NVIDIA} a.c", "run": "./a.out", "gpu": ["sm_86", "sm_90"]}, "CUDA 12.2", ("sm_86",)),
        ({"command": "clang -fopenmp --offload-arch=sm_120 a.c"}, "CUDA 12.9", ()),
        ({"command": "clang -fopenmp --offload-arch=gfx90a a.c"}, "ROCm 6.1", ()),
        ({"command": "clang --offload-arch=gfx90a -c a.hip", "toolkits": DOWNLOADS}, "ROCm 6.4", ()),
        ({"command": "clang -S a.cu", "toolkits": [*DOWNLOADS, Toolkit(kind="CUDA", version="13.0")]}, "CUDA 12.2", ()),
    ],
)
def test_the_toolkit_and_the_cards_follow_from_the_flags(fields, toolkit, cards):
    placement = placed(**fields)
    assert (str(placement.toolkit), placement.second_toolkit, placement.architectures) == (toolkit, None, cards)


@pytest.mark.parametrize(
    ("fields", "toolkits"),
    [
        ({"toolkits": DOWNLOADS}, "CUDA 12.2, ROCm 6.4"),
        ({"toolkits": [*DOWNLOADS, ROCM]}, "CUDA 12.2, ROCm 6.1"),
        ({"toolkits": [CUDA, ROCM]}, "CUDA 12.4, ROCm 6.1"),
        # They may be installed on different nodes.
        ({"toolkits": [*DOWNLOADS, CUDA, ROCM]}, "CUDA 12.4, ROCm 6.4"),
        ({"toolkits": [*DOWNLOADS, CUDA, ROCM], "run": "./a.out", "gpu": "amd"}, "ROCm 6.1, CUDA 12.2"),
    ],
)
def test_a_job_that_compiles_for_both_vendors_gets_both_toolkits(fields, toolkits):
    assert ", ".join(map(str, placed(command=BOTH_VENDORS, **fields).toolkits)) == toolkits


def test_both_toolkits_are_asked_of_the_node():
    on = Requirements.of(JobSpec(command=BOTH_VENDORS), placed([CUDA, ROCM], command=BOTH_VENDORS))
    assert [on.lacking_in(Equipment(toolkits=own)) for own in ([CUDA], [CUDA, ROCM])] == ["ROCm 6.1", None]


@pytest.mark.parametrize(
    ("fields", "advice"),
    [
        ({"command": "clang -fopenmp -fopenmp-targets=nvptx64 a.c"}, "name one, as in .*-march=sm_80"),
        ({"command": "clang -fopenmp --offload-arch=native a.c"}, "'--offload-arch=native' asks a GPU"),
        ({"command": "A=$(nvptx-arch); clang -c a.cu"}, "'nvptx-arch' asks for a GPU"),
        ({"command": f"clang {NVIDIA} a.c && ./a.out"}, "move that to 'run'"),
        ({"command": f"clang {NVIDIA} --cuda-path=/opt/cuda a.c"}, "remove the flag"),
        ({"command": f"clang {NVIDIA} a.c", "run": "./a.out", "gpu": "sm_90"}, "would not run on sm_90"),
        ({"command": "clang -fopenmp --offload-arch=sm_35 a.c"}, "CUDA 12.2 and CUDA 12.9 cannot compile for sm_35"),
        ({"command": "llc a.ll", "run": "CUDA_VISIBLE_DEVICES=1 ./go", "gpu": "nvidia"}, "would hide the one GPU"),
        ({"command": "clang -c a.hip", "toolkits": ()}, "needs ROCm, which no worker has"),
        ({"command": BOTH_VENDORS, "toolkits": [CUDA]}, "needs ROCm, which no worker has"),
    ],
)
def test_dead_ends_are_refused_with_their_fix(fields, advice):
    with pytest.raises(InputError, match=advice):
        placed(**fields)


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_the_examples_are_jobs_that_can_be_placed(path):
    fields = read_toml(path)
    assert all((path.parent / name).exists() for name in fields.pop("files") if name != "kokkos.tar.gz")
    assert bool(placed(**fields).toolkit) == (path.parent.name != "128853" and "opt -passes" not in fields["command"])


def test_the_openmp_canary_takes_the_jobs_own_flags():
    spec = JobSpec(command=f"clang++ -O3 {NVIDIA} -foffload-lto -DX=1 a.cpp -o a")
    gpu = Gpu(id="0", model="H100", architecture="sm_90", driver="580")
    canary = toolchain_canary(gpu, infer_needs(spec, {}), compiles(spec.reproducer.commands({})))
    assert canary.compile == f'clang -O1 {NVIDIA} -foffload-lto "$KERNELS/openmp.c" -o canary'


@pytest.fixture
def old_clang(home, repo, tmp_path, open_service, host):
    """Resolves jobs on a tree whose older end knows what clang 14 does."""
    toolkits = [
        fake_cuda(tmp_path / v, v, known)
        for v, known in {"11.2": "sm_70", "11.5": "sm_70", "12.4": "sm_70 sm_80 sm_90"}.items()
    ]
    (config := home / "culprit.toml").write_text(config.read_text().replace("toolkits = []", f"toolkits = {toolkits}"))
    history = History(repo)
    table = "enum { CUDA_112, CUDA_115 }; enum { SM_70, SM_80, SM_86, GFX90a };"
    history.commit("Old", {"llvm/CMakeLists.txt": "", "clang/include/clang/Basic/Cuda.h": table})
    history.commit("New", {"clang/lib/Driver/Driver.cpp": "err_drv_failed_to_deduce_target_from_arch"})
    node = InlineNode(open_service(), host)

    def resolve(command):
        job_id = node.submit(good="main~1", bad="main", command=command)
        node.step()
        return job_result(node.service, job_id)

    return resolve


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        (f"clang {NVIDIA.replace('80', '90')} a.c", "does not know sm_90; compile for sm_86"),
        ("clang -fopenmp --offload-arch=sm_80 a.c", "ignores --offload-arch for OpenMP"),
        ("clang --offload-arch=sm_80 -c a.cu", "cannot read the headers of a CUDA newer than 11"),
    ],
)
def test_what_the_older_end_cannot_do_is_refused_before_any_build(old_clang, command, advice):
    job = old_clang(command)
    assert (job.state, job.error.kind, job.cost.builds) == ("failed", "input", 0)
    assert advice in job.error.message


def test_the_newest_toolkit_that_the_whole_range_knows_is_picked(old_clang):
    assert str(old_clang("clang --offload-arch=sm_70 -c a.cu").placement.toolkit) == "CUDA 11.5"


def test_an_old_clang_gets_a_rocm_that_it_can_read_or_is_refused():
    spec = JobSpec(command="clang --offload-arch=gfx90a -c a.hip")
    needs, clang = infer_needs(spec, {}), OldestClang("clang 16", (), None, True, 16)
    assert str(place(spec, {}, needs, [*DOWNLOADS, ROCM], clang).toolkit) == "ROCm 5.2"
    with pytest.raises(InputError, match="clang 16 cannot read the device libraries of ROCm"):
        place(spec, {}, needs, [ROCM], clang)
    setup = GpuSetup(None, [CUDA, ROCM], [], None, True)
    assert [*map(str, setup.for_release("16.0.6").toolkits)] == ["CUDA 12.4", "ROCm 5.2"]
    assert setup.for_release("17.0.6").toolkits == [CUDA, ROCM]


def test_listed_toolkits_are_read_or_refused(tmp_path):
    (bitcode := tmp_path / "rocm/amdgcn/bitcode").mkdir(parents=True)
    (bitcode / "oclc_isa_version_90a.bc").touch()
    (tmp_path / "rocm/.info").mkdir()
    (tmp_path / "rocm/.info/version").write_text("6.1.2-119\n")
    assert find_toolkits([tmp_path / "rocm"]) == {ROCM: tmp_path / "rocm"}
    with pytest.raises(InputError, match="neither CUDA"):
        find_toolkits([tmp_path])


@pytest.mark.parametrize(("target", "offered"), [("nvptx64", "no"), ("amdgcn", "no"), ("x86_64", "yes")])
def test_device_code_is_offered_no_float128_by_a_new_glibc(service, host, target, offered):
    files = {
        "glibc/features.h": b"#pragma once\n#define __glibc_clang_prereq(major, minor) 1\n",
        "glibc/bits/floatn.h": b"#include <features.h>\n#if __glibc_clang_prereq(3, 9)\nyes\n#else\nno\n#endif\n",
        "a.c": b"#include <bits/floatn.h>\n__glibc_clang_prereq(3, 9)\n",
    }
    spec = JobSpec(command=f"clang --target={target} -nogpulib -isystem glibc -E -P a.c")
    gpus = GpuSetup(GpuPool(service.settings, host), [], [], None, offloads=True)
    executor = Executor(spec, files, host, service.settings.operator.limits, TaskContext(), gpus)
    assert executor.run(Toolchain(host.prefix, is_llvm=False)).steps[0].output.split() == [offered, "1"]


def test_an_openmp_program_that_runs_avoids_the_binaries_of_cuda_13():
    own = Toolkit(kind="CUDA", version="13.0", architectures=("sm_80",))
    command = f"clang {NVIDIA} a.c"
    assert placed([own, *DOWNLOADS], command=command).toolkit == own
    assert placed([own, *DOWNLOADS], command=command, run="./a.out").toolkit.version == "12.2"
    assert placed([own], command=command, run="./a.out").toolkit == own
