"""Releases from a signed Debian archive, with the real apt. The archive is a folder of tiny packages."""

import hashlib
import shutil
import subprocess
import tarfile
from email.utils import formatdate

import pytest

from app.errors import InputError, MachineError
from app.model.builds.needs import infer_needs
from app.model.spec import JobSpec
from app.settings import load_settings
from tests.support.inline import InlineNode
from tests.support.releases import letters
from workers.context import TaskContext
from workers.packages import debian
from workers.providers.conda_forge import CondaReleases
from workers.providers.debian import DebianReleases

pytestmark = pytest.mark.skipif(not (shutil.which("apt-get") and shutil.which("gpg")), reason="needs apt and gpg")

PARTS = """llvm-{0}-runtime llvm-{0}-tools llvm-{0}-linker-tools clang-{0} clang-tools-{0} clang-format-{0} lld-{0}
libclang-common-{0}-dev libomp-{0}-dev"""
OPENMP = "clang -fopenmp -fsyntax-only --offload-arch=sm_80 a.c"
RUNTIMES = """cmake_minimum_required(VERSION 3.20)
project(Runtimes NONE)
add_custom_target(ompdevice COMMAND clang --version > libomptarget-nvptx.bc
  COMMAND echo ${LLVM_DEFAULT_TARGET_TRIPLE} > libompdevice.a)
"""


def record(path, top):
    return f"{hashlib.sha256(path.read_bytes()).hexdigest()} {path.stat().st_size} {path.relative_to(top)}"


def package(top, name, version, clang=None):
    root = top / "staging" / name
    (root / "DEBIAN").mkdir(parents=True)
    control = f"Package: {name}\nVersion: 1:{version}-1\nArchitecture: amd64\nMaintainer: Tests\nDescription: Tiny\n"
    (root / "DEBIAN/control").write_text(control)
    if clang:
        (program := root / f"usr/lib/llvm-{version[:2]}/bin/clang").parent.mkdir(parents=True)
        program.write_text(f"#!/bin/bash\n{clang}\n")
        program.chmod(0o755)
    subprocess.run(["dpkg-deb", "--root-owner-group", "-Znone", "-b", root, top / f"{name}.deb"], check=True)
    digest, size, file = record(top / f"{name}.deb", top).split()
    return f"{control}Filename: {file}\nSize: {size}\nSHA256: {digest}\n\n"


def source(top, name, version):
    for folder in ("cmake", "libc", "llvm/cmake", "llvm/utils", "offload", "openmp", "runtimes"):
        (top / "source" / folder).mkdir(parents=True)
    (top / "source/runtimes/CMakeLists.txt").write_text(RUNTIMES)
    with tarfile.open(tarball := top / f"{name}_{version}.orig.tar.xz", "w:xz") as archive:
        archive.add(top / "source", "llvm-project")
    fields = f"Package: {name}\nBinary: llvm-22\nVersion: 1:{version}-1\nDirectory: .\n"
    return f"{fields}Checksums-Sha256:\n {record(tarball, top)}\n\n"


@pytest.fixture
def archive(tmp_path, home, host, monkeypatch):
    """bookworm has 16, 18 and 22. The other suites are empty."""
    top, gpg = tmp_path / "debian", ["gpg", "--batch", "--quiet", "--homedir", tmp_path / "g"]
    (tmp_path / "g").mkdir(mode=0o700)
    subprocess.run([*gpg, "--passphrase", "", "--quick-generate-key", "Tests", "ed25519"], check=True)
    subprocess.run([*gpg, "--output", tmp_path / "keys.gpg", "--export"], check=True)
    packages = ""
    for version, clang in {"16.0.6": "true", "18.1.8": "echo 'LLVM ERROR: no'; exit 1", "22.1.8": "echo 22"}.items():
        packages += package(top, f"llvm-{version[:2]}", version, clang)
        packages += "".join(package(top, name, version) for name in PARTS.format(version[:2]).split())
    lists = {"binary-amd64/Packages": packages, "source/Sources": source(top, "llvm-toolchain-22", "22.1.8")}
    suites = [top / "dists" / name for name in ("sid", "trixie", "bookworm")]
    for suite in [*suites, *(tmp_path / f"debian-security/dists/{each.name}-security" for each in suites[1:])]:
        for name, text in lists.items():
            (suite / "main" / name).parent.mkdir(parents=True)
            (suite / "main" / name).write_text(text if suite.name == "bookworm" else "")
        sums = "".join(f" {record(suite / 'main' / name, suite)}\n" for name in lists)
        fields = f"Suite: {suite.name}\nDate: {formatdate(usegmt=True)}\nArchitectures: amd64\nComponents: main\n"
        (suite / "Release").write_text(f"{fields}SHA256:\n{sums}")
        subprocess.run([*gpg, "--output", suite / "InRelease", "--clearsign", suite / "Release"], check=True)
    subprocess.run(["gpgconf", "--homedir", tmp_path / "g", "--kill", "all"], check=True)

    (tmp_path / "cache/tools").mkdir(parents=True)
    (tmp_path / "cache/tools" / host.prefix.name).symlink_to(host.prefix)
    monkeypatch.setenv("CULPRIT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("CULPRIT_DEBIAN_MIRROR", f"copy:{top}")
    monkeypatch.setattr(debian, "_KEYRING", tmp_path / "keys.gpg")
    monkeypatch.setattr("platform.libc_ver", lambda: ("glibc", "2.36"))
    (home / "culprit.toml").write_text(f'[projects.llvm]\nrelease_channel = "{(tmp_path / "unused").as_uri()}"\n')
    return top


def provider(host, command=OPENMP):
    return DebianReleases(infer_needs(JobSpec(command=command), {}), load_settings().cache, host, TaskContext())


def test_each_release_is_judged_and_each_that_debian_lacks_is_a_row(archive, open_service, host):
    job = InlineNode(open_service(), host).bisect(stop_after="releases", command="clang -fopenmp a.c", explain=False)
    assert [release.version for release in job.releases] == ["16.0.6", "17", "18.1.8", "19", "20", "21", "22.1.8"]
    assert (letters(job.releases), job.releases[4].reason) == ("gobooog", "no prebuilt release of it has clang, openmp")


def test_the_device_runtime_is_built_by_a_release_that_lacks_it(archive, host):
    libraries = provider(host).toolchain("22.1.8").folder / "usr/lib/llvm-22/lib/nvptx64-nvidia-cuda"
    made = {path.name: path.read_text() for path in libraries.iterdir()}
    assert made == {"libomptarget-nvptx.bc": "22\n", "libompdevice.a": "nvptx64-nvidia-cuda\n"}
    assert not [*provider(host).toolchain("18.1.8").folder.rglob("*.bc")]


def test_a_package_that_was_changed_after_signing_is_refused(archive, host):
    (archive / "llvm-16.deb").write_bytes((archive / "llvm-18.deb").read_bytes())
    with pytest.raises(MachineError, match="apt-get failed"):
        provider(host).toolchain("16.0.6")


def test_a_release_that_one_provider_cannot_install_comes_from_the_next(archive, home, open_service, host, monkeypatch):
    def cannot_install(_self, version):
        raise InputError(f"There are no packages for LLVM {version}.")

    (home / "culprit.toml").write_text("")
    monkeypatch.setattr(CondaReleases, "versions", lambda _self: {"16.0.6", "17.0.6", "18.1.2"})
    monkeypatch.setattr(CondaReleases, "toolchain", cannot_install)
    job = InlineNode(open_service(), host).bisect(stop_after="releases", command="clang -c a.c", explain=False)
    rows = {release.version: release for release in job.releases}
    assert [rows[version].verdict for version in ("16.0.6", "17.0.6", "18.1.8")] == ["good", "other", "bad"]
    assert "no packages" in rows["17.0.6"].reason
