"""The form makes the same job of each kind of reproducer as the terminal does."""

import shutil
from urllib.parse import urljoin

import pytest
from playwright.sync_api import expect

from app.jobs.results import job_result
from app.jobs.submission import cancel
from app.model.submission import Submission
from culprit.local_files import read_reproducer
from tests.app.web.using import arrive, attach, drop, field, job_ids, press, stored_files
from tests.support.projects import AS_LLC, BAD, GOOD, gated, make_history, tool_files
from tests.support.releases import ASSERTION_REPORT

CRASH_SCRIPT = """# Crash reproducer for clang version 18.1.8
# Driver args: "-O2" "-c" "a.c"
 "/usr/bin/clang" "-cc1" "-triple" "x86_64-unknown-linux-gnu" "-O2" "-x" "c" "a-1f2e3d.c"
"""
FILES = {
    "crash script": ({"a-1f2e3d.sh": CRASH_SCRIPT, "a-1f2e3d.c": "int a;"}, "clang -O2 -c a-1f2e3d.c"),
    "RUN lines": ({"a.ll": "; RUN: llc -mtriple=nvptx64 < %s | FileCheck %s"}, "lit -v a.ll"),
}


def started(service, page):
    press(page, "Start the search")
    return job_result(service, arrive(page))


@pytest.mark.parametrize("kind", FILES)
def test_files_of_a_known_kind_need_nothing_else(service, page, kind):
    files, command = FILES[kind]
    for name, text in files.items():
        attach(page, name, text.encode())
    expect(field(page, "Command")).to_have_attribute("placeholder", command)
    assert started(service, page).spec == Submission(files=files).spec


@pytest.mark.parametrize("is_packed", [False, True])
def test_a_project_comes_without_what_was_built(service, page, tmp_path, is_packed):
    (project := tmp_path / "app").mkdir()
    for name in ("CMakeLists.txt", "main.c", "build/CMakeCache.txt", "build/main.o", "CMakeFiles/rules"):
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text("project(app C)")
    drop(page, shutil.make_archive(project, "gztar", tmp_path, "app") if is_packed else project)
    expect(field(page, "Title")).to_have_attribute("placeholder", "The CMake project app")
    job = started(service, page)
    assert "cmake -S app " in job.spec.command and "ctest" in job.spec.run
    expected = {"app.tar.gz"} if is_packed else {f"app/{name}" for name in read_reproducer(project)}
    assert stored_files(service, job.id).keys() == expected


@pytest.fixture
def fork(home):
    with (home / "culprit.toml").open("a") as config:
        config.write('[projects.rocm]\nrepo = "fork"\ntrunk = "amd-staging"\n[sources]\nhosts = ["git.example.org"]\n')


def test_a_repository_and_the_trees_tests_are_named_and_what_is_hidden_does_not_count(fork, service, page):
    """No worker runs, so nothing is fetched."""
    field(page, "Project").select_option("rocm, on amd-staging")
    page.get_by_text("Git repository").click()
    field(page, "Repository").fill("https://git.example.org/app.git")
    field(page, "Its revision").fill("v1.2")
    source = {"git": "https://git.example.org/app.git", "revision": "v1.2"}
    assert started(service, page).spec == Submission(project="rocm", source=source).spec

    page.get_by_role("link", name="Run again with changes").click()
    expect(field(page, "Repository")).to_be_visible()
    page.get_by_text("LLVM's tests").click()
    expect(field(page, "Command")).to_be_hidden()
    field(page, "Tests").fill("FAIL: LLVM :: CodeGen/X86/a.ll (3 of 9)\nclang/test/b.c\n")
    expect(page.locator("#plan")).to_contain_text("its own copy")
    spec = started(service, page).spec
    assert (spec.command, spec.source) == ("lit -v llvm/test/CodeGen/X86/a.ll clang/test/b.c", None)


def test_releases_that_cannot_tell_are_built_with_assertions_from_the_answer(home, repo, node_on, request):
    history = make_history(repo, [GOOD, BAD, BAD, GOOD], AS_LLC)
    for major, commit in enumerate(history.commits[:3], 14):
        history.git("tag", f"llvmorg-{major}.0.0", commit)
    node, page = node_on(*[{"llc": GOOD}] * 3), request.getfixturevalue("page")
    blind = node.bisect(**ASSERTION_REPORT)
    page.goto(urljoin(page.url, f"/jobs/{blind.id}"))
    page.get_by_role("link", name="First build them with assertions").click()
    field(page, "First build them with assertions").check()
    field(page, "Releases").fill("14, 15")
    expect(page.locator("#plan")).to_contain_text("of CPU for each release")
    stopped = node.until(started(node.service, page).id, lambda job: job.cost.builds)
    assert stopped.id in job_ids(node.service)
    cancel(node.service, stopped.id)
    job = node.go_on(stopped.id)
    assert [(each.verdict, each.assertions) for each in job.releases] == [("good", True), ("bad", True)]
    assert (job.conclusion.summary, job.cost.builds) == ("A regression between 14.0.0 and 15.0.0.", 1)


def test_a_range_that_does_not_build_is_searched_with_its_repair(repo, node, site, page):
    history = make_history(repo, [GOOD])
    history.commit("Break the build", gated("exit 1"))
    culprit = history.commit("Narrow widths", {"tool.sh": tool_files(BAD, 0)["tool.sh"]})
    repair = history.commit("Repair the build", {"gate.sh": "true"})
    stuck = node.bisect(good=history.commits[0], bad="main")
    page.goto(f"{site.url}/jobs/{stuck.id}")
    expect(page.locator("#carry")).to_have_text(f"Go on with {repair[:12]} applied")
    page.get_by_role("link", name="Run again with changes").click()
    page.get_by_text("Build and more").click()
    field(page, "Cherry-pick").fill(repair[:10])
    assert node.finish(started(node.service, page).id).conclusion.commit == culprit
