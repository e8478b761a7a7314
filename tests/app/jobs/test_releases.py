"""Prebuilt releases: the operator's own in a search, and a channel's in `culprit releases`."""

import json
import os
import shutil

import pytest

from app.jobs.submission import Origin, submit
from app.model.submission import Submission
from app.settings import load_settings
from culprit.commands.flags import JobFlags
from culprit.jobfile import read_job
from tests.support.inline import InlineNode
from tests.support.processes import culprit
from tests.support.projects import BAD, GOOD, OTHER, make_history
from tests.support.releases import letters, list_releases, publish
from workers.housekeeping import tidy
from workers.packages.installed import PARTS_FILE
from workers.store.stores import Stores

CRASH = 'echo "Stack dump:" >&2; kill -SEGV $$'


@pytest.fixture
def install(home):
    """Lists toolchains in the configuration, as releases 14.0.0, 15.0.0 and so on. Call it before asking for `node`."""
    return lambda scripts: list_releases(home, {f"{n}.0.0": {"tool": script} for n, script in enumerate(scripts, 14)})


@pytest.fixture
def released(install, repo, request):
    """A history with a release at every eighth commit, and a node. A release acts as its commit, or as `prebuilt`."""

    def make(scripts, prebuilt=None):
        history = make_history(repo, scripts)
        for major, commit in enumerate(history.commits[::8], 14):
            history.git("tag", f"llvmorg-{major}.0.0", commit)
        install(prebuilt or scripts[::8])
        return history.commits, request.getfixturevalue("node")

    return make


@pytest.fixture
def try_releases(open_service, host):
    """As `culprit releases` does, with the configuration as it then is."""

    def run(versions=(), **flags):
        job = read_job(JobFlags(**flags), stop_after="releases", versions=versions)
        node = InlineNode(open_service(), host)
        return node.finish(submit(node.service, Submission(**job), Origin()))

    return run


@pytest.mark.parametrize("ends", [{"good": "14", "bad": "trunk"}, {"bad": "20"}, {}])
def test_releases_come_before_any_build(released, ends):
    commits, node = released([GOOD] * 21 + [OTHER] * 30)
    job = node.bisect(**ends)
    assert (job.conclusion.commit, letters(job.releases)) == (commits[21], "gggbbbb")
    probes = [step.subject for step in job.steps if step.kind in ("build", "run")]
    assert all(subject.startswith("release:") for subject in probes[:7])
    assert job.cost.builds <= 6


@pytest.mark.parametrize("bad", [None, 30], ids=["no bad end", "a hash"])
def test_releases_are_shown_before_any_build_and_outlast_the_budget(released, bad):
    commits, node = released([GOOD] * 11 + [OTHER] * 21)
    job = node.bisect(bad=bad and commits[bad], budget={"builds": 0})
    assert (letters(job.releases), job.cost.builds) == ("ggbb", 0)
    assert "Release 17.0.0 fails" in job.conclusion.summary


def test_a_job_that_stops_after_the_releases_clones_nothing_and_goes_on_to_the_commit(released, home):
    commits, node = released([GOOD] * 11 + [OTHER] * 7)
    job = node.bisect(stop_after="releases", bad="16")
    assert (job.conclusion.kind, letters(job.releases)) == ("releases", "ggb")
    assert not (home / "mirrors").exists()
    later = node.go_on(job.id, stop_after="commit")
    assert (later.conclusion.commit, letters(later.releases)) == (commits[11], "ggb")
    assert not any(step.subject.startswith("release:") for step in later.steps)


def test_a_range_between_two_releases_needs_none(released):
    commits, node = released([GOOD] * 4 + [OTHER] * 6)
    job = node.bisect(good=commits[1], bad=commits[6])
    assert (job.conclusion.commit, job.releases) == (commits[4], ())


def test_a_bug_of_one_release_is_found_and_so_is_its_fix(released):
    commits, node = released([GOOD] * 6 + [OTHER] * 5 + [GOOD] * 15)
    job = node.bisect(budget={"attempts": 3})
    assert (job.conclusion.commit, letters(job.releases), job.conclusion.fixed_in) == (commits[6], "gbgg", "16.0.0")
    fix = node.go_on(job.id, find="fix")
    assert fix.conclusion.commit == commits[11]


@pytest.mark.parametrize(
    ("scripts", "good", "bad", "first_bad", "fixed_in"),
    [
        pytest.param([GOOD] * 2 + [OTHER] * 3 + [GOOD] * 4, 0, 4, 2, "15.0.0", id="no release ever had it"),
        pytest.param([OTHER] + [GOOD] * 17 + [OTHER] * 2, 15, 19, 18, None, id="an old fix and a new relapse"),
        pytest.param([GOOD] * 7 + [OTHER] * 2 + [GOOD] * 8 + [OTHER] * 8, 6, 8, 7, None, id="a later relapse"),
    ],
)
def test_only_a_newer_release_counts_as_fixed(released, scripts, good, bad, first_bad, fixed_in):
    commits, node = released(scripts)
    found = node.bisect(good=commits[good], bad=commits[bad]).conclusion
    assert (found.commit, found.fixed_in) == (commits[first_bad], fixed_in)


def test_passing_releases_say_nothing_about_an_assertion(released):
    commits, node = released([GOOD] * 3 + [BAD] * 15, prebuilt=[GOOD] * 3)
    job = node.bisect(good="14", bad=commits[12])
    assert (job.conclusion.commit, letters(job.releases), job.conclusion.fixed_in) == (commits[3], "ooo", None)
    assert "no assertions" in job.releases[0].reason


def test_the_crash_of_a_release_is_learned_again_as_an_assertion(released):
    commits, node = released([GOOD] * 11 + [BAD] * 7, prebuilt=[GOOD, GOOD, CRASH])
    job = node.bisect(bad="16")
    assert (job.conclusion.commit, letters(job.releases)) == (commits[11], "ggb")
    assert job.progress.failure == "assertion `Width > 0`"


def test_a_backport_that_misleads_changes_only_the_order(released):
    commits, node = released([GOOD] * 5 + [OTHER] * 13, prebuilt=[GOOD, GOOD, OTHER])
    assert node.bisect(bad="16").conclusion.commit == commits[5]


@pytest.fixture
def channel(home, host, tmp_path, monkeypatch):
    """Tiny packages in a folder, and a cache that holds nothing but the build tools."""
    (tmp_path / "cache/tools").mkdir(parents=True)
    (tmp_path / "cache/tools" / host.prefix.name).symlink_to(host.prefix)
    monkeypatch.setenv("CULPRIT_CACHE", str(tmp_path / "cache"))
    (home / "culprit.toml").write_text(f'[projects.llvm]\nrelease_channel = "{(tmp_path / "channel").as_uri()}"\n')
    scripts = {"12.0.1": GOOD, "15.0.3": OTHER, "15.0.7": GOOD, "16.0.6": OTHER, "17.0.0.rc1": GOOD}
    publish(
        tmp_path / "channel",
        [
            *(("llvm-tools", version, {"bin/llc": script}) for version, script in scripts.items()),
            ("llvmdev", "15.0.7", {"libexec/llvm/FileCheck": "grep fine"}),
            ("clang", "15.0.7", {"bin/clang": GOOD}),
            ("sysroot_linux-64", "2.28", {"sysroot/a": ""}),
            ("libstdcxx-devel_linux-64", "13.4.0", {"lib/gcc/x/13/libstdc++.so": ""}),
            ("libgcc-devel_linux-64", "13.4.0", {"lib/gcc/x/13/libgcc_s.so": ""}),
        ],
    )
    return tmp_path / "channel"


def test_releases_are_fetched_once_and_then_need_no_channel(channel):
    first = culprit("releases", "--command", "llc", "--json")
    found = [(release["version"], release["verdict"]) for release in json.loads(first.stdout)["releases"]]
    assert (found, "Installing LLVM 16.0.6" in first.stderr) == ([("15.0.7", "good"), ("16.0.6", "bad")], True)
    shutil.rmtree(channel)
    for listing in (load_settings().cache / "releases").iterdir():
        os.utime(listing, (0, 0))
    again = culprit("releases", "--command", "llc")
    assert (again.returncode, "Installing" in again.stderr) == (0, False)
    assert again.stdout.splitlines()[-1] == "A regression between 15.0.7 and 16.0.6."


def test_a_release_without_the_offload_bundler_can_be_asked_for(channel, try_releases):
    result = try_releases(["15.0.7"], command="clang -x hip --offload-arch=gfx906 -nogpuinc -nogpulib -S /dev/null")
    assert letters(result.releases) == "g"


def test_a_patch_release_can_be_asked_for(channel, try_releases):
    result = try_releases(["15.0.3", "15"], command="llc")
    assert [(release.version, release.verdict) for release in result.releases] == [
        ("15.0.3", "bad"),
        ("15.0.7", "good"),
    ]


def test_a_job_sees_only_the_packages_that_it_needs_and_the_cache_can_be_moved(channel, try_releases, monkeypatch):
    for command in ("llc && clang++ | FileCheck", "llc"):
        assert letters(try_releases(["15"], command=command).releases) == "g"
    cache = load_settings().cache
    assert sorted(llc.with_name("clang++").exists() for llc in cache.glob("tools/LLVM-15*/bin/llc")) == [False, True]
    shutil.rmtree(channel)
    monkeypatch.setenv("CULPRIT_CACHE", str(cache.rename(cache.with_name("moved"))))
    assert letters(try_releases(["15"], command="llc && clang++ | FileCheck").releases) == "g"


def test_a_release_that_cannot_be_installed_is_one_row_with_its_reason(channel, try_releases):
    (channel / "linux-64/llvm-tools-16.0.6-0.tar.bz2").unlink()
    working, lost = json.loads(culprit("releases", "--command", "llc", "--json").stdout)["releases"]
    assert (working["verdict"], lost["verdict"], "LLVM 16.0.6" in lost["reason"]) == ("good", "other", True)


def test_a_near_release_stands_in_for_an_end_that_is_not_prebuilt(channel, try_releases):
    assert try_releases(command="llc", good="15", bad="16.0.0").progress.failure.startswith("LLVM ERROR")


def test_the_releases_that_were_used_longest_ago_are_trimmed(channel, try_releases, home, open_service, host):
    try_releases(command="llc")
    older, newer = sorted(load_settings().cache.glob(f"tools/LLVM-*/{PARTS_FILE}"))
    os.utime(older, (0, 0))
    with (home / "culprit.toml").open("a") as config:
        config.write("[builds]\nreleases_gb = 1e-9\n")
    tidy(service := open_service(), host, Stores(service, host))
    assert (older.parent.exists(), newer.exists()) == (False, True)
    assert letters(try_releases(command="llc").releases) == "gb"
