"""Smaller inputs, with real compilers and reducers."""

import io
import zipfile

import pytest

from app.jobs.results import artifact
from tests.support.crashes import OVERFLOW_C, RELEASES, UNSELECTABLE_C, padding
from tests.support.inline import InlineNode
from tests.support.projects import AS_LLC, make_history
from tests.support.releases import REAL, list_releases

IR = "define i32 @lane() {\n  %id = call i32 @llvm.amdgcn.workitem.id.x()\n  ret i32 %id\n}\n"
PADDED_IR = padding("define i32 @NAME(i32 %x) {\n  ret i32 %x\n}\n") + IR


@pytest.fixture
def reduce(home, open_service, host):
    def run(releases=RELEASES, **job):
        list_releases(home, releases)
        node = InlineNode(open_service(), host)
        job = node.bisect(only="reduce", stop_after="releases", bad="19", **job)
        return job.reduction, unzipped(node, job) if job.reduction.files else None

    return run


def unzipped(node, job):
    archive = zipfile.ZipFile(io.BytesIO(artifact(node.service, job.id, "reduced.zip")))
    return {name: archive.read(name).decode() for name in archive.namelist() if name != "judge.zip"}


def test_a_candidate_must_still_pass_on_the_good_toolchain(reduce):
    releases = RELEASES | {"18.0.0": {"llc": "grep -q '@pad7(' a.ll"}}
    reduction, files = reduce(releases, command="llc a.ll", files={"a.ll": PADDED_IR})
    assert "@pad7(" in files["a.ll"] and "@pad8(" not in files["a.ll"] and "workitem" in files["a.ll"]
    assert "passes on release 18.0.0" in reduction.summary and 'good = "18.0.0"' in files["job.toml"]


def test_a_reducer_works_where_network_namespaces_are_forbidden(reduce, monkeypatch):
    monkeypatch.setattr("workers.run.network._forbids_namespace", lambda _: True)
    _, files = reduce(command="llc a.ll", files={"a.ll": PADDED_IR})
    assert "@pad" not in files["a.ll"] and "workitem" in files["a.ll"]


def test_a_candidate_must_fail_in_the_same_way_whatever_the_rules_accept(reduce):
    other = IR.replace("lane", "other").replace("id.x", "id.y")
    _, files = reduce(command="llc a.ll", files={"a.ll": PADDED_IR + other}, bad_when={"failed": True})
    assert "call i32 @llvm.amdgcn.workitem.id.x" in files["a.ll"] and "id.y" not in files["a.ll"]


def test_a_crash_in_clangs_back_end_becomes_ir(reduce):
    source = padding("int NAME(int x) { return x * 3; }\n") + UNSELECTABLE_C
    reduction, files = reduce(command="clang -O2 -c a.c", files={"a.c": source})
    assert reduction.command == "llc -O2 repro.ll -o /dev/null" and "of IR" in reduction.summary
    assert "a.c" not in files and "@pad" not in files["repro.ll"]


def test_a_program_with_undefined_behaviour_is_declined(reduce):
    reduction, files = reduce(command="clang -O2 a.c", run="./a.out", files={"a.c": OVERFLOW_C})
    assert (
        files is None and "undefined behaviour" in reduction.summary and "signed integer overflow" in reduction.summary
    )


def test_a_program_that_sanitizers_cannot_check_is_declined(reduce):
    ir = "define i32 @main() {\n  ret i32 1\n}\n"
    reduction, files = reduce(command="llc a.ll && clang a.s && ./a.out", files={"a.ll": ir})
    assert files is None and "only in C and C++" in reduction.summary


def test_a_job_announces_its_commit_and_then_reduces_between_it_and_its_parent(node, repo):
    commits = make_history(repo, ["true"] * 2 + [f'exec {REAL}/llc "$@"'] * 2, AS_LLC).commits
    job = {"good": commits[0], "bad": "main", "command": "llc a.ll", "files": {"a.ll": PADDED_IR}, "reduce": True}
    job = node.until(node.submit(**job), lambda job: job.conclusion)
    assert (job.conclusion.commit, job.reduction) == (commits[2], None)
    job = node.finish(job.id)
    assert (job.reduction.against.hash, job.reduction.on.hash) == (commits[1], commits[2])
    assert "@pad" not in unzipped(node, job)["a.ll"]
