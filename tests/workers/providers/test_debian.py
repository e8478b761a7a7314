"""Releases from a signed Debian mirror of tiny packages."""

import shutil

import pytest

from app.errors import InputError, MachineError
from app.model.builds.needs import infer_needs
from app.model.spec import JobSpec
from app.settings import load_settings
from tests.support.debian import Mirror
from tests.support.inline import InlineNode
from tests.support.releases import letters
from tests.support.web import served
from workers.context import TaskContext
from workers.packages import debian_lists
from workers.packages.debian import Debian
from workers.providers.conda_forge import CondaReleases
from workers.providers.debian import DebianReleases

PARTS = """llvm-{0}-runtime llvm-{0}-tools llvm-{0}-linker-tools clang-{0} clang-tools-{0} clang-format-{0} lld-{0}
libclang-common-{0}-dev libomp-{0}-dev"""
OPENMP = "clang -fopenmp -fsyntax-only --offload-arch=sm_80 a.c"
RUNTIMES = """cmake_minimum_required(VERSION 3.20)
project(Runtimes NONE)
add_custom_target(ompdevice COMMAND clang --version > libomptarget-nvptx.bc
  COMMAND echo ${LLVM_DEFAULT_TARGET_TRIPLE} > libompdevice.a)
"""


def release(mirror, version, clang):
    program = {f"usr/lib/llvm-{version[:2]}/bin/clang": f"#!/bin/bash\n{clang}\n".encode()}
    parts = (mirror.package(name, version) for name in PARTS.format(version[:2]).split())
    return "".join([mirror.package(f"llvm-{version[:2]}", version, program), *parts])


@pytest.fixture
def archive(tmp_path, home, host, monkeypatch):
    """bookworm has 16, 18 and 22. The other suites are empty."""
    mirror = Mirror(tmp_path / "mirror")
    clangs = {"16.0.6": "true", "18.1.8": "echo 'LLVM ERROR: no'; exit 1", "22.1.8": "echo 22"}
    source = mirror.source(
        "llvm-toolchain-22", "22.1.8", {"runtimes/CMakeLists.txt": RUNTIMES.encode(), "clang/a": b""}
    )
    mirror.publish("bookworm", "".join(release(mirror, *each) for each in clangs.items()), source)
    for suite in ("sid", "trixie", "trixie-security", "bookworm-security"):
        mirror.publish(suite)
    (tmp_path / "cache/tools").mkdir(parents=True)
    (tmp_path / "cache/tools" / host.prefix.name).symlink_to(host.prefix)
    monkeypatch.setenv("CULPRIT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(debian_lists, "FINGERPRINTS", {mirror.fingerprint})
    (home / "culprit.toml").write_text(f'[projects.llvm]\nrelease_channel = "{(tmp_path / "unused").as_uri()}"\n')
    with served(mirror.top) as url:
        monkeypatch.setenv("CULPRIT_DEBIAN_MIRROR", f"{url}/debian")
        yield mirror


def provider(host, context=None):
    needs = infer_needs(JobSpec(command=OPENMP), {})
    return DebianReleases(needs, "bookworm", load_settings().cache, host, context or TaskContext())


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
    shutil.copy(archive.top / "debian/pool/llvm-18_18.1.8.deb", archive.top / "debian/pool/llvm-16_16.0.6.deb")
    with pytest.raises(MachineError, match="not the file that Debian signed"):
        provider(host).toolchain("16.0.6")


def signed_by_another_key(mirror, tmp_path):
    (other := Mirror(tmp_path / "other")).publish("bookworm")
    shutil.copytree(other.top, mirror.top, dirs_exist_ok=True)


def changed_after_signing(mirror, _tmp_path):
    signed = mirror.top / "debian/dists/bookworm/InRelease"
    signed.write_bytes(signed.read_bytes().replace(b"Codename:", b"Origin: Me\nCodename:"))


def with_another_list(mirror, _tmp_path):
    shutil.copytree(mirror.top / "debian/dists/sid/main", mirror.top / "debian/dists/bookworm/main", dirs_exist_ok=True)


def of_another_suite(mirror, _tmp_path):
    shutil.copytree(mirror.top / "debian/dists/sid", mirror.top / "debian/dists/bookworm", dirs_exist_ok=True)


def a_login_page(mirror, _tmp_path):
    (mirror.top / "debian/dists/bookworm" / debian_lists.PACKAGES).write_text("<html>Please log in</html>")


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (signed_by_another_key, "not signed with Debian's keys"),
        (changed_after_signing, "not signed with Debian's keys"),
        (with_another_list, "not the one that Debian signed"),
        (of_another_suite, "not the one that Debian signed"),
        (a_login_page, "no readable copy of Debian's keys"),
    ],
)
def test_a_list_that_debian_did_not_sign_is_refused(archive, host, tmp_path, spoil, words):
    spoil(archive, tmp_path)
    for _ in range(2):  # nothing of it is kept
        with pytest.raises(MachineError, match=words):
            provider(host).versions()


def test_a_mirror_without_security_updates_serves_the_rest_and_says_so(archive, host):
    shutil.rmtree(archive.top / "debian-security")
    assert provider(host, context := TaskContext()).versions() == {"16.0.6", "18.1.8", "22.1.8"}
    assert "without the releases in Debian's bookworm-security" in context.warning


def test_a_suite_that_the_mirror_lacks_is_the_reason_for_what_is_left_out(archive, open_service, host):
    shutil.rmtree(archive.top / "debian/dists/trixie")
    job = InlineNode(open_service(), host).bisect(stop_after="releases", command="clang -fopenmp a.c", explain=False)
    assert letters(job.releases) == "gobooog"
    assert "The mirror lacks Debian's trixie" in job.releases[1].reason


def test_the_newest_version_comes_with_its_libraries_and_no_other_programs(archive):
    depends = "libc6 (>= 2.34), libold | libother, python3:any, libz-dev"
    packages = archive.package("tool", "1.9") + archive.package("tool", "1.10", Depends=depends)
    packages += archive.package("libnew", "1", Provides="libold (= 1)", Depends="zlib1g")
    archive.publish("sid", packages + archive.package("zlib1g", "1"))
    debian = Debian(load_settings().cache, "sid", TaskContext())
    assert (debian.versions("to.*"), debian.with_libraries(["tool"])) == (
        {"tool": "1:1.10-1"},
        {"tool", "libold", "zlib1g"},
    )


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
