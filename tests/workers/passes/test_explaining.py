"""The guilty pass, with real compilers."""

import pytest

from app.jobs.results import artifact
from app.planner.goals import examine
from tests.support.crashes import CRASHING_IR, CRASHING_OPT, OVERFLOW_C, RELEASES, UNSELECTABLE_C
from tests.support.inline import InlineNode
from tests.support.projects import AS_LLC, make_history
from tests.support.releases import REAL, list_releases

GROWS, MAIN = OVERFLOW_C.splitlines(keepends=True)


@pytest.fixture
def node(home, open_service, host):
    list_releases(home, RELEASES)
    return InlineNode(open_service(), host)


@pytest.fixture
def explain(node):
    return lambda **job: node.bisect(only="explain", stop_after="releases", bad="19", **job)


def test_a_wrong_result_gives_its_pass_its_diff_and_an_opt_command(explain, node):
    job = explain(command="clang -O2 a.c", run="./a.out", files={"a.c": OVERFLOW_C})
    found = job.explanation
    assert (job.conclusion.kind, found.pass_name, found.function) == ("explained", "EarlyCSEPass", "grows")
    assert "+  ret i32 1" in found.diff and "may only expose" in found.summary
    assert "early-cse" in found.opt and b"icmp sgt" in artifact(node.service, job.id, "before.ll")
    assert job.model_dump(mode="json")["explanation"]["pass"] == "EarlyCSEPass"


@pytest.mark.parametrize(
    ("command", "where"),
    [
        ("clang -O2 main.c grows.c", "compile of grows.c"),
        ("clang -O2 -c main.c && clang -O2 -c grows.c 2>/dev/null && clang main.o grows.o", "compile of grows.c"),
        ("clang -O2 -Xclang -disable-llvm-passes -flto -fuse-ld=lld main.c grows.c", "of the link"),
        (
            "clang -O2 -Xclang -disable-llvm-passes -S -emit-llvm grows.c -o - | opt -O2 | llc >g.s; clang main.c g.s",
            "of opt",
        ),
    ],
)
def test_each_process_counts_for_itself(explain, command, where):
    job = explain(command=command, run="./a.out", files={"main.c": f"int grows(int);\n{MAIN}", "grows.c": GROWS})
    assert job.explanation.function == "grows" and where in job.explanation.summary


@pytest.mark.parametrize(("side", "attribute"), [("device", "__attribute__((device, used))"), ("host", "")])
def test_the_device_side_is_told_from_the_hosts(explain, side, attribute):
    compile_ = "clang -O2 --offload-arch=gfx90a -nogpuinc -nogpulib -S -emit-llvm a.hip -o -"
    source = f"__attribute__((device)) int other(int x) {{ return x; }}\n{attribute} {GROWS}"
    command = f"{compile_} --cuda-device-only; {compile_} --cuda-host-only"
    found = explain(command=command, files={"a.hip": source}, bad_when={"output": "ret i32 1$"}).explanation
    assert (found.side, found.function, f"{side} compile of a.hip" in found.summary) == (side, "_Z5growsi", True)


def test_a_crash_is_found_in_its_pass(explain):
    found = explain(command=CRASHING_OPT, files={"a.ll": CRASHING_IR}).explanation
    assert (found.pass_name, found.function, found.limit) == ("TriggerCrashFunctionPass", "first", 2)
    assert (found.files, found.opt) == (("before.ll",), "opt -passes=trigger-crash-function -S before.ll")


def test_the_old_pass_manager_counts_too(explain):
    ir = "define i32 @tail(i32 %x) {\n  %a = add i32 %x, 1\n  %b = add i32 %a, 2\n  ret i32 %b\n}\n"
    job = explain(
        command="llc a.ll -o -",
        files={"a.ll": ir.replace("ret i32 %b", "ret i32 0")},
        bad_when={"output": "xorl"},
        good_when={},
    )
    assert "every optional pass off" in job.explanation.summary
    job = explain(command="llc a.ll -o -", files={"a.ll": ir}, bad_when={"output": "leal"})
    assert job.explanation.function == "tail" and " " in job.explanation.pass_name


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("int x = ;", "no optional pass runs"),
        (UNSELECTABLE_C, "every optional pass off, so none is named. The crash is in 'X86"),
    ],
)
def test_no_pass_is_named_where_none_is_to_blame(explain, source, reason):
    found = explain(command="clang -O2 -c a.c", files={"a.c": source}).explanation
    assert found.pass_name is None and reason in found.summary


def test_a_release_that_passes_is_not_explained_by_another(node):
    job = node.bisect(
        only="explain", stop_after="releases", bad="18", command=CRASHING_OPT, files={"a.ll": CRASHING_IR}
    )
    assert job.explanation is None and job.conclusion.kind == "releases"


@pytest.fixture
def commits(repo):
    """The fourth commit starts to optimise."""
    scripts = [f'exec {REAL}/llc -O0 "$@"'] * 3 + [f'exec {REAL}/llc "$@"'] * 3
    return make_history(repo, scripts, AS_LLC).commits


LEA = {"command": "llc a.ll -o -", "files": {"a.ll": CRASHING_IR.replace(", 0", ", 7")}, "bad_when": {"output": "leal"}}


def test_a_search_finds_the_pass_on_a_release_before_it_builds(node, commits):
    job = node.bisect(good=commits[0], **LEA)
    kinds = [step.kind for step in job.steps]
    assert kinds.index("explain") < kinds.index("build") and job.conclusion.commit == commits[3]
    assert str(job.explanation.on) == "release 19.0.0" and job.explanation.pass_name and not job.follow_ups


def test_the_commit_does_not_wait_for_a_slow_pass(node, commits, monkeypatch):
    monkeypatch.setattr(examine, "SECONDS_DURING_A_SEARCH", 0)
    job = node.until(node.submit(good=commits[0], bad=commits[-1], **LEA), lambda job: job.conclusion)
    assert job.conclusion.commit == commits[3] and job.explanation.out_of_time and job.awaits_answers
    job = node.finish(job.id)
    assert job.explanation.on.hash == commits[3] and job.explanation.function == "first" and not job.awaits_answers


def test_explaining_can_be_left_out(node, commits):
    job = node.bisect(good=commits[0], bad=commits[-1], explain=False, **LEA)
    assert (job.conclusion.commit, job.explanation, job.follow_ups) == (commits[3], None, ())
