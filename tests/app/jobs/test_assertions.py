"""Releases with assertions: built here, or in someone else's archives."""

import io
import json
import tarfile
import tomllib
from zipfile import ZipFile

import pytest

from app.builds.ahead import start_passes
from app.config import Config, read_toml
from app.errors import InputError
from app.jobs.exporting import export
from app.model.spec import JobSpec
from tests.support.github import Site
from tests.support.inline import InlineNode
from tests.support.processes import culprit
from tests.support.projects import AS_LLC, BAD, GOOD, make_history
from tests.support.releases import ASSERTION_REPORT, REAL, letters, list_releases
from workers.store.eviction import evict_a_share

CRASH = 'echo "Stack dump:" >&2; kill -SEGV $$'


def packed(name, script):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:xz") as archive:
        member, program = tarfile.TarInfo(f"{name}/bin/llc"), f"#!/bin/bash\n{script}\n".encode()
        member.size, member.mode = len(program), 0o755
        archive.addfile(member, io.BytesIO(program))
    return content.getvalue()


class Shelf(dict):
    """Remembers what was asked for."""

    def __init__(self):
        self.asked = []

    def get(self, path, default=None):
        self.asked.append(path.removeprefix("/llvm-").removesuffix(".tar.xz"))
        return super().get(path, default)


@pytest.fixture
def shelf():
    return Shelf()


@pytest.fixture
def node_with(home, shelf, open_service, host, tmp_path, monkeypatch):
    """Plain releases 14.0.6 to 21.0.6 that pass, and these archives with assertions."""
    monkeypatch.setenv("CULPRIT_CACHE", str(tmp_path / "cache"))

    def make(archives, plain=GOOD, is_indexed=False):
        shelf.update({f"/llvm-{name}.tar.xz": packed(f"llvm-{name}", script) for name, script in archives.items()})
        shelf["/index"] = "\r\n".join(archives).encode()
        list_releases(home, {f"{major}.0.6": {"llc": plain} for major in range(14, 22)})
        named = f'index = "{site.url}/index"' if is_indexed else f"revisions = {[*archives]}"
        with (home / "culprit.toml").open("a") as config:
            url = f"{site.url}/llvm-{{revision}}.tar.xz"
            config.write(f'[[projects.llvm.archives]]\nurl = "{url}"\n{named}\nassertions = true\n')
        return InlineNode(open_service(), host)

    with Site() as site:
        site.pages = shelf
        yield make


def from_18(bad=BAD):
    return {f"{major}.0.0": bad if major >= 18 else GOOD for major in range(14, 22)}


def checked(job):
    return {release.version: release.verdict for release in job.releases if release.assertions}


def test_only_the_archives_that_the_answer_needs_are_fetched(node_with, shelf):
    job = node_with(from_18()).bisect(**ASSERTION_REPORT)
    assert job.conclusion.summary == "A regression between 17.0.0 and 18.0.0."
    assert sorted(shelf.asked) == sorted(checked(job)) and len(shelf.asked) <= 4
    assert {(each.verdict, each.reason) for each in job.releases if not each.assertions} == {
        ("other", "passes, but it has no assertions")
    }


def test_none_is_fetched_for_a_failure_that_the_releases_at_hand_show(node_with, shelf):
    job = node_with(from_18(), plain="echo 'LLVM ERROR: Cannot select'; exit 1").bisect(
        **ASSERTION_REPORT | {"symptom": None}
    )
    assert (letters(job.releases), shelf.asked) == ("b" * 8, [])


def test_a_job_that_quotes_nothing_still_finds_its_assertion(node_with):
    job = node_with(from_18()).bisect(**ASSERTION_REPORT | {"symptom": None})
    assert (job.conclusion.good, job.conclusion.bad) == ("17.0.0", "18.0.0")


def test_another_crash_of_a_toolchain_with_assertions_is_not_the_quoted_assertion(node_with):
    job = node_with({"21.0.0": CRASH}).bisect(**ASSERTION_REPORT)
    assert checked(job) == {"21.0.0": "other"}


def test_a_fix_is_stated_only_by_toolchains_with_assertions(node_with):
    job = node_with({"16.0.0": GOOD, "17.0.0": BAD, "19.0.0": GOOD}).bisect(**ASSERTION_REPORT)
    assert job.conclusion.summary == "A regression between 16.0.0 and 17.0.0. Fixed in 19.0.0."


@pytest.mark.parametrize(
    ("content", "reason"),
    [(None, "is missing (HTTP 404)"), (packed("a", BAD)[:60], "damaged"), (packed("a/b", BAD), "one top folder")],
)
def test_a_missing_or_damaged_archive_is_a_row_with_its_reason(node_with, shelf, content, reason):
    node = node_with({"20.0.0": BAD, "21.0.0": BAD})
    shelf.pop("/llvm-21.0.0.tar.xz")
    shelf.update({"/llvm-21.0.0.tar.xz": content} if content else {})
    rows = {release.version: release for release in node.bisect(**ASSERTION_REPORT).releases}
    assert (rows["20.0.0"].verdict, rows["21.0.0"].verdict) == ("bad", "other") and reason in rows["21.0.0"].reason


def test_an_archive_that_changes_after_its_first_download_is_refused(node_with, shelf, tmp_path):
    node = node_with({"21.0.0": BAD})
    assert checked(node.bisect(**ASSERTION_REPORT)) == {"21.0.0": "bad"}
    next(tmp_path.glob("cache/tools/archive-*/toolchain/bin/llc")).unlink()
    shelf["/llvm-21.0.0.tar.xz"] = packed("a", GOOD)
    assert "changed since its first download" in node.bisect(**ASSERTION_REPORT).releases[-2].reason


def test_exec_never_runs_an_archive_since_it_hides_nothing(node_with, shelf):
    node_with({"13.0.0": GOOD})
    assert (culprit("exec", "13", "--", "llc").returncode > 0, shelf.asked) == (True, [])


def test_archives_by_commit_narrow_the_range_before_any_build(node_with, repo, shelf):
    scripts = [GOOD] * 41 + [BAD] * 23
    commits = make_history(repo, scripts, AS_LLC).commits
    node = node_with({commits[n][:10]: scripts[n] for n in range(2, 64, 4)}, is_indexed=True)
    job = node.bisect(command="llc", good=commits[0], bad="main", explain=False)
    steps = [step.title for step in job.steps]
    assert job.conclusion.commit == commits[41] and job.cost.builds <= 4
    assert sum("archive" in title for title in steps[: steps.index(f"Build {commits[63][:12]}")]) == 5


@pytest.fixture
def tagged(home, repo):
    """Releases that pass without assertions. With them, 15 and 16 fail."""
    history = make_history(repo, [GOOD, BAD, BAD, GOOD], AS_LLC)
    for major, commit in enumerate(history.commits[:3], 14):
        history.git("tag", f"llvmorg-{major}.0.0", commit)
    list_releases(home, {f"{major}.0.0": {"llc": GOOD, "opt": f"{REAL}/opt --version"} for major in (14, 15, 16)})


def test_idle_workers_build_each_release_once_and_the_first_answer_uses_them(home, tagged, open_service, host):
    with (home / "culprit.toml").open("a") as config:
        config.write('[[builds.ahead]]\ncommand = "llc"\nreleases = true\n')
    node = InlineNode(open_service(), host)
    blind = node.bisect(**ASSERTION_REPORT)
    assert letters(blind.releases) == "ooo" and "compiler-explorer.toml" in blind.conclusion.advice
    start_passes(node.service)
    assert sum(work.task.kind == "build" for work in iter(node.step, None)) == 3
    job = node.bisect(**ASSERTION_REPORT)
    assert (checked(job), job.cost.builds) == ({"14.0.0": "good", "15.0.0": "bad", "16.0.0": "bad"}, 0)
    assert checked(node.bisect(**ASSERTION_REPORT | {"command": "opt"})) == {}
    assert letters(node.go_on(blind.id).releases) == "gbb"


def test_a_laptop_builds_the_releases_that_it_asks_for_and_says_the_cost_first(tagged):
    first, again = (
        culprit("releases", "--command", "llc", "--versions", "14,15", "--json", *flags)
        for flags in (["--assertions"], [])
    )
    assert "2 releases to build" in first.stderr and "of CPU" in first.stderr
    for done in (first, again):
        rows = [(each["verdict"], each["assertions"]) for each in json.loads(done.stdout)["releases"]]
        assert rows == [("good", True), ("bad", True)]


def test_a_release_whose_commit_a_search_has_built_is_not_built_again(tagged, open_service, host):
    node = InlineNode(open_service(), host)
    assert node.bisect(command="llc", good="14", bad="15", explain=False).cost.builds == 2
    job = node.bisect(**ASSERTION_REPORT, versions=["14", "15"], build_releases=True)
    assert (checked(job), job.cost.build_cpu_seconds) == ({"14.0.0": "good", "15.0.0": "bad"}, 0)


def test_a_user_gets_an_evicted_release_back_and_can_export_that_job(tagged, open_service, host):
    node, fields = InlineNode(open_service(), host), ASSERTION_REPORT | {"versions": ["15"], "build_releases": True}
    node.bisect(**fields)
    assert evict_a_share(node.store, 1)
    job = node.bisect(**fields)
    assert checked(job) == {"15.0.0": "bad"}
    exported = tomllib.loads(ZipFile(io.BytesIO(export(node.service, job.id))).read("job.toml").decode())
    assert JobSpec.read({key: exported[key] for key in exported.keys() - {"files"}}, "The job").bad == "15.0.0"


def test_the_shipped_lines_for_compiler_explorer_are_a_configuration(request):
    (archives,) = (
        Config(**read_toml(request.config.rootpath / "deploy/compiler-explorer.toml")).project("llvm").archives
    )
    assert archives.assertions and "18.1.0" in archives.revisions
    with pytest.raises(InputError, match="URL of archives needs"):
        Config.read({"projects": {"llvm": {"archives": {"url": "https://a/b", "revisions": "18"}}}}, "The file")


def test_a_release_that_crashes_on_syntax_which_the_next_refuses_does_not_show_the_assertion(node_on):
    node = node_on(*({"llc": each} for each in (CRASH, "echo 'a.ll:1:1: error: expected type'; exit 1", GOOD)))
    assert letters(node.bisect(**ASSERTION_REPORT).releases) == "ooo"
