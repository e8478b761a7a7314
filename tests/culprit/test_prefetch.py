"""A node with no internet works from a cache that `culprit prefetch` has filled elsewhere."""

import json
import os
import shutil
import socket
import subprocess

import pytest

from app.errors import InputError
from app.model.builds.needs import infer_needs
from app.model.spec import JobSpec
from tests.support import programs
from tests.support.processes import COMMAND, culprit
from tests.support.projects import BAD, GOOD
from tests.support.releases import publish
from tests.support.web import served
from workers.context import TaskContext
from workers.history.source import Source, UnreachableError
from workers.housekeeping import tidy
from workers.packages import conda, inventory, network
from workers.packages.installed import PARTS_FILE, Installed
from workers.providers.needs_in_words import from_words, to_words
from workers.reduction.reducers import installed_cvise
from workers.store.stores import Stores

LONG_AGO = (1e9, 1e9)


@pytest.fixture
def cache(home, host, tmp_path, monkeypatch):
    """It has only the build tools and C-Vise. The channel has llc, which 17 broke."""
    (tools := tmp_path / "cache/tools").mkdir(parents=True)
    (tools / host.prefix.name).symlink_to(host.prefix)
    (tools / "cvise").mkdir()
    shutil.copy(installed_cvise(programs.SETTINGS.cache, TaskContext()) / PARTS_FILE, tools / "cvise")
    monkeypatch.setenv("CULPRIT_CACHE", str(tools.parent))
    scripts = {"15.0.7": GOOD, "16.0.6": GOOD, "17.0.6": BAD, "18.1.8": BAD}
    publish(tmp_path / "channel", [("llvm-tools", version, {"bin/llc": each}) for version, each in scripts.items()])
    with served(tmp_path / "channel") as url:
        (home / "culprit.toml").write_text(f'toolkits = []\n[projects.llvm]\nrelease_channel = "{url}"\n')
        yield tools.parent


def offline(host, cache, *arguments):
    """In a network namespace of its own, with the cache read-only."""
    argv = [host.bwrap, "--unshare-net", "--dev-bind", "/", "/", "--ro-bind", cache, cache, *COMMAND, *arguments]
    env = os.environ | {"CULPRIT_CACHE": str(cache)}
    return subprocess.run(argv, capture_output=True, text=True, timeout=600, env=env)


def carried(cache):
    """By a copy that keeps no dates, and only of what nodes read. Its lists are years old."""
    (copy := cache.with_name("copy")).mkdir(exist_ok=True)
    for folder in ("tools", "releases"):
        shutil.rmtree(copy / folder, ignore_errors=True)
        subprocess.run(["cp", "-r", cache / folder, copy], check=True)
    for path in (*copy.glob("releases/*"), *copy.glob("tools/LLVM-*/bin/*")):
        os.utime(path, LONG_AGO)
    return copy


def test_an_offline_node_judges_what_was_fetched_and_names_the_command_for_the_rest(cache, host):
    filled = culprit("prefetch", "--command", "llc", "--versions", "15,17")
    assert (filled.returncode, "LLVM 17.0.6 with llc" in filled.stdout) == (0, True)
    job = json.loads(offline(host, carried(cache), "releases", "--command", "llc", "--json").stdout)
    assert [release["verdict"] for release in job["releases"]] == ["good", "other", "bad", "other"]
    assert "between 15.0.7 and 17.0.6" in job["conclusion"]["summary"]
    command = "culprit prefetch --needs llc --versions 16.0.6"
    assert f"`{command}`" in job["releases"][1]["reason"]
    assert culprit(*command.split()[1:]).returncode == 0
    job = json.loads(offline(host, carried(cache), "releases", "--command", "llc", "--json").stdout)
    assert "between 16.0.6 and 17.0.6" in job["conclusion"]["summary"]


def test_an_empty_cache_is_named_with_the_command_that_fills_it(host, tmp_path):
    (empty := tmp_path / "empty").mkdir()
    ended = offline(host, empty, "releases", "--command", "llc")
    assert (ended.returncode, "lacks the build tools" in ended.stderr) == (3, True)
    assert "`culprit prefetch`" in ended.stderr


def test_what_cannot_be_fetched_is_an_error_and_the_rest_is_kept(cache, home, open_service, host):
    ended = culprit("prefetch", "--needs", " LLC ", "--versions", "16, 99")
    assert (ended.returncode, "no prebuilt release 99 with llc" in ended.stderr) == (3, True)
    os.utime(listing := next(cache.glob(f"tools/LLVM-16*/{PARTS_FILE}")), LONG_AGO)
    with (home / "culprit.toml").open("a") as config:
        config.write("[builds]\nreleases_gb = 1e-9\n")
    tidy(service := open_service(), host, Stores(service, host))
    assert listing.exists()


def test_a_file_that_changed_on_its_way_is_damage(tmp_path):
    def install():
        installed.folder.mkdir()
        (installed.folder / "opt").write_text("good")

    (installed := Installed(tmp_path / "release")).ensure(["llvm"], install, TaskContext())
    inventory.prepare_for_travel(installed.folder)
    (installed.folder / "opt").write_text("evil")
    os.utime(installed.folder / "opt", LONG_AGO)
    assert not installed.holds(["llvm"])


def test_a_host_that_drops_packets_is_waited_for_only_once(tmp_path, monkeypatch):
    monkeypatch.setattr(network, "CONNECT_SECONDS", 0.2)
    monkeypatch.setattr(network, "_silent_until", {})
    with socket.create_server(("127.0.0.1", 0), backlog=0) as full, socket.create_connection(full.getsockname()):
        channel = "http://{}:{}".format(*full.getsockname())
        with pytest.raises(network.NoNetworkError, match="no answer"):
            conda.versions_of(tmp_path, channel, ["clang"], TaskContext())
    # Closed, the port would now refuse the connection.
    with pytest.raises(network.NotInCacheError, match=r"lacks CUDA.*no answer"), network.fetching("CUDA"):
        conda.environment(tmp_path, "CUDA", ["cuda"], TaskContext(), channel=channel)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    with pytest.raises(UnreachableError, match="no answer"):
        Source(channel.replace("http", "https"), TaskContext()).refs()


@pytest.mark.parametrize(
    "command",
    [
        "clang++ -fopenmp --offload-arch=gfx90a -stdlib=libc++ -fsanitize=address a.cpp",
        "flang a.f90 | FileCheck a.f90",
        "clang -x cuda --offload-arch=sm_80 -c a.cu",
        "clang -O3 -mllvm -polly -c a.c",
    ],
)
def test_the_words_that_a_node_prints_stand_for_the_same_packages(command):
    needs = infer_needs(JobSpec(command=command), {})
    again = from_words(to_words(needs).lower().split(","))
    for part in ("tools", "projects", "runtimes", "offload", "architectures"):
        assert getattr(again, part) == getattr(needs, part)


@pytest.mark.parametrize(("words", "message"), [(["clang", "gcc"], "does not know 'gcc'"), (["sm_80"], "no tool")])
def test_wrong_needs_are_refused(words, message):
    with pytest.raises(InputError, match=message):
        from_words(words)
