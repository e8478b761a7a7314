"""Debian's programs on a node that has other libraries."""

import shutil
import subprocess

import pytest

from tests.support import programs
from workers.context import TaskContext
from workers.packages import libraries


def test_only_the_programs_that_came_with_a_private_library_find_it(tmp_path, host):
    def build(source, output, *flags):
        output.parent.mkdir(parents=True, exist_ok=True)
        command = [host.prefix / "bin/clang", "-xc", "-", "-fuse-ld=lld", "-Wl,--enable-new-dtags", "-o", output]
        subprocess.run([*command, f"--sysroot={sysroot}", f"-L{private}", *flags], input=source, text=True, check=True)

    root, sysroot = tmp_path / "release", host.prefix / "x86_64-conda-linux-gnu/sysroot"
    private, own = root / libraries.PRIVATE / libraries.FOLDERS[1], root / libraries.FOLDERS[0]
    build("int deep(void) { return 7; }", private / "libdeep.so", "-shared")
    build("int deep(void); int rare(void) { return deep(); }", private / "librare.so", "-shared", "-ldeep")
    build("int rare(void); int llvm(void) { return rare(); }", own / "libllvm.so", "-shared", "-lrare")
    (root / "llvm/lib").mkdir(parents=True)
    (root / "llvm/lib/libllvm.so").symlink_to(f"../../{libraries.FOLDERS[0]}/libllvm.so")
    main = "int llvm(void); int main(void) { return llvm(); }"
    build(main, root / "llvm/bin/opt", f"-L{own}", "-lllvm", "-Wl,-rpath,$ORIGIN/../lib")
    assert subprocess.run([root / "llvm/bin/opt"], capture_output=True).returncode == 127
    libraries.bind_to_private(root, programs.SETTINGS.cache, TaskContext())
    assert subprocess.run([shutil.move(root, tmp_path / "moved") / "llvm/bin/opt"], env={}).returncode == 7


@pytest.mark.parametrize("folder", ["usr/lib64", "usr/lib/x86_64-linux-gnu"])
@pytest.mark.parametrize(
    ("glibc", "glibcxx", "replaced"),
    [
        (28, 25, {"libc.so.6.real", "libdl.so.2.real", "libstdc++.so.6.real"}),
        (31, 33, {"libc.so.6.real", "libdl.so.2.real"}),
        (36, 30, set()),
        (39, 33, set()),
    ],
    ids=["RHEL 8", "SLES 15", "Debian 12", "Ubuntu 24.04"],
)
def test_only_libraries_that_are_too_old_are_replaced(tmp_path, monkeypatch, folder, glibc, glibcxx, replaced):
    def lay_out(folder, glibc, glibcxx):
        folder.mkdir(parents=True)
        versions = {
            "libc.so.6": [f"GLIBC_2.{n}" for n in range(glibc + 1)],
            "libdl.so.2": [],
            "libstdc++.so.6": [f"GLIBC_2.{glibc}", *(f"GLIBCXX_3.4.{n}" for n in range(glibcxx + 1))],
        }
        for name, defined in versions.items():
            (folder / f"{name}.real").write_text("\0".join(["", *defined, ""]))
            (folder / name).symlink_to(f"{name}.real")

    lay_out(ours := tmp_path / "release" / libraries.SYSTEM / libraries.FOLDERS[1], 36, 30)
    lay_out(nodes := tmp_path / "node" / folder, glibc, glibcxx)
    monkeypatch.setattr(
        libraries, "NODE_FOLDERS", [tmp_path / "node" / f.relative_to("/") for f in libraries.NODE_FOLDERS]
    )
    assert libraries.replacements(tmp_path / "release") == {nodes / name: ours / name for name in replaced}
