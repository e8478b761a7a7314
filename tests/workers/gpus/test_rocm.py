"""Finding ROCm in each of its layouts, and giving every run the node's runtime. The loader and the sandbox are real."""

import shutil
import subprocess
from pathlib import Path

import pytest

from app.config import Limits
from app.model.builds.needs import infer_needs
from app.model.gpu.equipment import Gpu
from app.model.nodes import Requirements
from app.model.spec import JobSpec
from app.settings import load_settings
from tests.support import programs
from tests.support.applications import on_releases, write
from tests.support.releases import REAL, letters, real_tools
from workers.context import TaskContext
from workers.gpus.cards import Card
from workers.gpus.pool import GpuPool
from workers.gpus.setup import GpuSetup
from workers.gpus.toolkits import DOWNLOADS, Toolkits, download
from workers.packages.host import Host
from workers.run.executor import Executor
from workers.run.toolchain import Toolchain

HSA, HIP = "libhsa-runtime64.so", "libamdhip64.so"
OLD_DOWNLOAD = DOWNLOADS[-1]
# As OpenMP's plugin does. Then it names the file that it got. With grep -m1, Python may report a broken pipe.
LOADS_HSA = f"""/culprit/host/bin/python3 -c "import ctypes; ctypes.CDLL('{HSA}'); print(*open('/proc/self/maps'))" \
    | grep -o '/.*{HSA}.*' | sed -n 1p"""


@pytest.fixture(autouse=True)
def opt(tmp_path, monkeypatch):
    monkeypatch.setattr("workers.gpus.toolkits.OPT", tmp_path / "opt")
    monkeypatch.setattr("workers.gpus.amd_runtime.DRIVER_PACKAGES", tmp_path / "opt/amdgpu")
    monkeypatch.setattr("workers.gpus.amd_runtime.SYSTEM_LIBRARIES", ())
    for variable in ("ROCM_PATH", "LD_LIBRARY_PATH"):
        monkeypatch.delenv(variable, raising=False)
    return tmp_path / "opt"


def library(path, *needed, rpath=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    clang = Host.prepare(programs.SETTINGS, print).prefix / "bin/clang"
    flags = ["-shared", "-nostdlib", "-fuse-ld=lld", "--no-default-config", f"-Wl,-soname,{path.name},--no-as-needed"]
    flags += [f"-Wl,-rpath,{rpath}"] if rpath else []
    subprocess.run([clang, *flags, *needed, "-xc", "/dev/null", "-o", path], check=True)
    return path


@pytest.fixture
def rocm(driver):
    def install(root, version, bitcode="amdgcn/bitcode"):
        write(
            root, {f"{bitcode}/oclc_isa_version_90a.bc": "", **({".info/version": f"{version}\n"} if version else {})}
        )
        (root / "lib").mkdir(exist_ok=True)
        for name in (HSA, HIP):
            shutil.copy(driver / HIP, root / "lib" / name)
        return root

    return install


@pytest.fixture
def on_amd(host, home, tmp_path, monkeypatch):
    """Runs a job on a node with one card, which no compiler knows."""
    (home / "culprit.toml").write_text("")
    monkeypatch.setenv("CULPRIT_GPU_LOCKS", str(tmp_path))
    card = Card(Gpu(id="GPU-1", model="AMD", architecture="gfx9999", driver="6.14"), ("/dev/null",), Path("/usr"))
    monkeypatch.setattr("workers.gpus.pool.find_cards", lambda: [card])
    parts = write(tmp_path / "download/rocm", {"include/hip/hip_runtime.h": "", f"lib/{HIP}": "only for linking"})
    monkeypatch.setattr("workers.gpus.rocm.download", lambda *_: parts)

    def run(toolkit=None, gpus=("amd",), **steps):
        pool, spec = GpuPool(load_settings(), host), JobSpec(**{"command": "true"} | steps)
        setup = GpuSetup.for_job(pool, spec, {}, infer_needs(spec, {}), Requirements(gpus=gpus, toolkit=toolkit))
        done = Executor(spec, {}, host, Limits(), TaskContext(), setup).run(Toolchain(tmp_path / "download", False))
        assert done.outcome.succeeded, done.outcome.output
        return done.outcome.output.strip()

    return run


def found(tmp_path, listed=None):
    toolkits = Toolkits(listed, tmp_path)
    installed = {str(each): root for each, root in toolkits.installed.items() if each.kind == "ROCm"}
    return installed, toolkits.amd_runtime.root


@pytest.mark.parametrize("with_links", [False, True])
def test_each_version_in_opt_rocm_is_found(opt, rocm, tmp_path, with_links):
    old, new = (rocm(opt / f"rocm/core-{v}", f"{v}.0", "lib/llvm/amdgcn/bitcode") for v in ("7.9", "7.14"))
    for name, target in {"core-7": old, "lib": old / "lib", "amdgcn": old / "lib/llvm/amdgcn"}.items():
        if with_links:
            (opt / "rocm" / name).symlink_to(target)
    assert found(tmp_path) == ({"ROCm 7.9": old, "ROCm 7.14": new}, new)
    default = old if with_links else new
    assert found(tmp_path, [opt / "rocm"]) == ({f"ROCm {default.name[5:]}": default}, default)


def test_a_version_without_its_stamp_is_read_from_its_folder(opt, rocm, tmp_path):
    root = rocm(opt / "rocm/core-7.14", None)
    assert [each.oldest_clang for each, folder in Toolkits(None, tmp_path).installed.items() if folder == root] == [23]


def test_a_loaded_module_is_the_runtime_and_hides_newer_rocms(opt, rocm, tmp_path, monkeypatch):
    old, _, newest = (rocm(opt / f"rocm-{version}", version) for version in ("5.7.1", "6.2.0", "10.0.0"))
    module = rocm(tmp_path / "sw/rocm/default", "6.2.4-139", "lib/llvm/lib/clang/18/lib/amdgcn/bitcode")
    monkeypatch.setenv("ROCM_PATH", f" {module}/ ")
    assert found(tmp_path) == ({"ROCm 5.7": old, "ROCm 6.2": module}, module)
    monkeypatch.setenv("ROCM_PATH", str(tmp_path / "gone"))
    assert found(tmp_path)[1] == newest


def test_clang_finds_bitcode_that_has_no_link(opt, rocm, on_amd, host):
    root = rocm(opt / "rocm/core-7.14", "7.14.0", "lib/llvm/amdgcn/bitcode")
    names = ["ocml", "ockl", "opencl", "hip", "oclc_abi_version_500"]
    switches = ["daz_opt", "finite_only", "unsafe_math", "correctly_rounded_sqrt", "wavefrontsize64"]
    names += [f"oclc_{switch}_{state}" for switch in switches for state in ("on", "off")]
    write(root / "lib/llvm/amdgcn/bitcode", {f"{name}.bc": "" for name in names})
    (toolkit,) = Toolkits([root], opt).installed
    command = "/culprit/host/bin/clang -### -xhip -nogpuinc --offload-arch=gfx90a -c /dev/null"
    assert f"{root}/lib/llvm/amdgcn/bitcode/ocml.bc" in on_amd(toolkit, command=command)


@pytest.mark.parametrize("compiled_with", ["a download", "an older ROCm", "no ROCm"])
def test_a_run_gets_the_nodes_runtime(opt, rocm, on_amd, compiled_with):
    older, newest = rocm(opt / "rocm-5.7.1", "5.7.1"), rocm(opt / "rocm-7.2.0", "7.2.0")
    toolkit = {"a download": OLD_DOWNLOAD, "an older ROCm": next(iter(Toolkits([older], opt).installed))}
    assert on_amd(toolkit.get(compiled_with), run=LOADS_HSA) == f"{newest}/lib/{HSA}"


def test_hip_takes_a_downloads_headers_and_links_the_runtime_that_will_run_it(opt, rocm, on_amd, tmp_path):
    root = rocm(opt / "rocm-7.2.0", "7.2.0")
    command = f"realpath -e $ROCM_PATH/include/hip $ROCM_PATH/lib/{HIP}"
    assert on_amd(OLD_DOWNLOAD, command=command).split() == [
        f"{tmp_path}/download/rocm/include/hip",
        f"{root}/lib/{HIP}",
    ]
    assert on_amd(OLD_DOWNLOAD, gpus=(), command=command).split()[1] == f"{tmp_path}/download/rocm/lib/{HIP}"


def test_the_runtime_gets_its_own_libraries_and_nothing_beside_them(opt, rocm, on_amd, tmp_path, monkeypatch):
    drm = library(opt / "amdgpu/lib64/libdrm_stand_in.so.1")
    numa = library(tmp_path / "module/libnuma_stand_in.so.1")
    write(tmp_path, {"module/private": "", "opt/amdgpu/share/libdrm/amdgpu.ids": ""})
    root = rocm(opt / "rocm", "6.4.1")
    (root / "lib" / HSA).unlink()
    library(root / f"lib/{HSA}.1", drm, numa, rpath=drm.parent)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(numa.parent))
    output = on_amd(run=f"{LOADS_HSA} && ls {numa.parent} && ls {opt}/amdgpu/share/libdrm")
    assert output.split() == [f"{root}/lib/{HSA}.1", numa.name, "amdgpu.ids"]


def test_a_runtime_with_no_folder_of_its_own_is_found_and_tells_runs_apart(on_amd, host, driver, tmp_path, monkeypatch):
    assert "the runtime of ROCm does not load" in GpuPool(load_settings(), host).equipment.gpus[0].fault
    hsa = library(tmp_path / f"spack/hsa/lib/{HSA}.1.14.0")
    (hip := tmp_path / "spack/hip/lib").mkdir(parents=True)
    shutil.copy(driver / HIP, hip / f"{HIP}.6")
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{hip}:{hsa.parent}")
    assert on_amd(run=LOADS_HSA) == str(hsa)
    assert GpuPool(load_settings(), host).equipment.gpus[0].driver == f"6.14 and {HSA}.1.14.0"


def test_a_release_links_a_hip_runtime_whose_own_needs_it_cannot_meet(home, rocm, opt, node_on, tmp_path):
    root = rocm(opt / "rocm", "5.2.0")
    (config := home / "culprit.toml").write_text(config.read_text().replace("toolkits = []", f"toolkits = ['{root}']"))
    files = {"a.hip": "", "main.c": "int hip(void); int main() { return hip(); }"}
    files["hip.c"] = "int newer_glibc(void); int hip(void) { return newer_glibc(); }"
    files["job.toml"] = """files = ["a.hip", "main.c", "hip.c"]
command = '''
clang --offload-arch=gfx90a -nogpuinc -nogpulib --offload-device-only --no-gpu-bundle-output -c a.hip &&
clang -shared -fPIC -xc /dev/null -o libnewer.so &&
clang -shared -fPIC hip.c -L. -Wl,--no-as-needed -lnewer -o libhip.so &&
rm libnewer.so && clang main.c libhip.so'''
"""
    release = real_tools(19) | {"ld.lld": f'exec {REAL}/ld.lld "$@"'}
    job = on_releases(node_on(release), write(tmp_path / "job", files) / "job.toml")
    assert letters(job.releases) == "g", job.releases[0].reason


def test_the_old_download_has_a_library_for_todays_code_objects(tmp_path, monkeypatch):
    bitcode = write(tmp_path / "tools/ROCm-5.2/rocm/amdgcn/bitcode", {"oclc_abi_version_500.bc": "as in 5"})
    monkeypatch.setattr("workers.packages.installed.Installed.holds", lambda *_: True)
    download(OLD_DOWNLOAD, tmp_path, TaskContext())
    assert (bitcode / "oclc_abi_version_600.bc").read_text() == "as in 5"
