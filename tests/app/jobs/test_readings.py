"""A report's readings are tried on the releases, and the symptoms that people report get their verdicts."""

import json

import pytest

from app.intake.draft import draft_report
from app.jobs.submission import Origin, submit
from app.model.submission import Submission
from tests.support.processes import culprit
from tests.support.projects import BAD, GOOD, OTHER, make_history
from tests.support.releases import letters, real_tools

CRASH = 'echo "Stack dump:" >&2; kill -SEGV $$'
ERROR = "echo \"a.c:1:2: error: use of undeclared identifier 'x'\" >&2; exit 1"
CRASHES_WHEN_OPTIMIZED = """Clang crashes on this since 15.
```c
#if __clang_major__ >= 15 && defined __OPTIMIZE__
#pragma clang __debug crash
#endif
int x;
```
"""


@pytest.fixture
def compilers(node_on):
    return node_on(*map(real_tools, (14, 15, 16)))


def paste(node, body, title=""):
    return node.bisect(**draft_report(title, body, offline=True).job, stop_after="releases")


def test_the_reading_that_fails_as_reported_is_kept_and_said(compilers):
    job = paste(compilers, CRASHES_WHEN_OPTIMIZED)
    assert (letters(job.releases), job.spec.command, job.spec.alternatives) == ("gbb", "clang -O2 -c repro.c", ())
    assert any("clang -O2 -c repro.c" in note for note in job.conclusion.notes)
    assert job.cost.runs > job.trial.runs > 0
    assert "builds" in job.conclusion.advice


def test_a_warning_that_only_a_guessed_flag_brings_is_no_failure(compilers):
    source = "#if __clang_major__ >= 15 && __cplusplus == 201103L\n#warning reworded\n#endif\ntemplate <class> int f();"
    job = paste(compilers, f"This works with clang 14 and fails with clang 15:\n```cpp\n{source}\n```")
    assert (letters(job.releases), job.trial.shown_on) == ("ggg", None)


@pytest.mark.parametrize(("title", "verdicts"), [("The program crashes", "ggg"), ("Wrong result", "ooo")])
def test_exit_0_is_good_only_if_the_program_is_said_to_fail(compilers, title, verdicts):
    report = "It is fine with clang 14, but not 15.\n```c\nint main(void) { return 0; }\n```\n`clang a.c && ./a.out`"
    assert letters(paste(compilers, report, title).releases) == verdicts


def test_a_report_goes_straight_to_the_terminal(compilers, tmp_path):
    (report := tmp_path / "Report.MD").write_bytes(CRASHES_WHEN_OPTIMIZED.replace("\n", "\r\n").encode())
    shown = culprit("releases", report, "--offline", "--diff")
    assert (shown.returncode, shown.stdout.splitlines()[-1]) == (0, "A regression between 14.0.0 and 15.0.0.")
    assert "| +Stack dump:" in shown.stdout
    assert "(a guess)" in shown.stderr and "--stop-after commit" in shown.stderr
    first, second, _ = json.loads(culprit("releases", report, "--json").stdout)["releases"]
    assert (first["output"], "Stack dump" in second["output"]) == ("", True)


def test_text_without_a_reproducer_gets_a_request_for_one(tmp_path):
    (report := tmp_path / "report.md").write_text("Clang 18 crashes on our project.")
    shown = culprit("run", report)
    assert (shown.returncode, "The input is missing" in shown.stderr) == (2, True)


def test_tries_are_capped_and_a_reading_that_was_not_confirmed_says_so(node_on):
    alternatives = [{"command": f"tool {number}"} for number in range(9)]
    job = node_on(*[GOOD] * 3).bisect(
        stop_after="releases", symptom={"kind": "crash"}, alternatives=alternatives, budget={"runs": 20}
    )
    assert (job.trial.runs, job.trial.shown_on, job.spec.command, letters(job.releases)) == (10, None, "tool", "ggg")
    assert "None of 10 readings" in job.conclusion.notes[0]


def test_a_repeated_request_gets_its_job_after_the_trial_has_changed_it(node_on):
    node = node_on(GOOD, f'[ "$1" ] || exit 0; {CRASH}')
    fields = {"command": "tool", "symptom": {"kind": "crash"}, "alternatives": {"command": "tool x"}}
    job, origin = Submission(stop_after="releases", **fields), Origin(idempotency_key="once")
    first = node.finish(submit(node.service, job, origin))
    assert (first.spec.command, submit(node.service, job, origin)) == ("tool x", first.id)


def assembly(*instructions, version=1):
    lines = [".text", f".LBB{version}:", *(f"\t{each} # v{version}" for each in instructions), f'.ident "{version}"']
    return "printf '%s\\n' " + " ".join(f"'{line}'" for line in lines)


def printing(tool, *outputs):
    return [{tool: f"printf '{output}\\n'; exit {int('error' in output)}"} for output in outputs]


@pytest.mark.parametrize(
    ("title", "body", "releases", "verdicts"),
    [
        (
            "[clang-format] A space is lost",
            "With\n```\nColumnLimit: 0\n```\nthis:\n```\nif (a * b)\n```\nbecomes:\n```\nif (a *b)\n```",
            [{"clang-format": "grep -q Limit .clang-format && cat $1"}, {"clang-format": "sed 's/ b/b/' $1"}],
            "gb",
        ),
        (
            "[MC] The assembler takes two literals",
            "A test:\n\n    add 1, 2\n\nExpected:\n\n    error: one literal\n\nActual:\n\n    add  1, 2 ; 0xff",
            printing("llvm-mc", "error: unknown mnemonic", "\\tadd\\t1, 2", "a.s:1:1: error: one literal\\nadd 1, 2"),
            "obg",
        ),
        (
            "Clang accepts invalid code",
            "```\nint x;\n```",
            [*printing("clang", "error: invalid value", "a.c:1:1: error: no"), {"clang": "true"}],
            "ogb",
        ),
        (
            "[clang-tidy] misc-odd does not warn",
            "```\nint x;\n```",
            printing("clang-tidy", "a.c:1:1: warning: odd [misc-odd]", "a.c:1:1: warning: odd [misc-odd-one]"),
            "gb",
        ),
    ],
)
def test_a_fault_in_what_a_tool_prints(node_on, title, body, releases, verdicts):
    assert letters(paste(node_on(*releases), body, title).releases) == verdicts


def test_alive2s_own_dialect_is_read_by_the_real_opt(compilers):
    source = "%#1 = smax i8 %x, 255\n  %c = icmp ne i8 %x, 0\n  assume i1 %c\n  %r = add nsw nuw i8 %#1, 0\n  ret i8 %r"
    functions = (f"define i8 @f(i8 %x) {{\n#0:\n  {code}\n}}" for code in (source, source.partition("\n")[0]))
    body = "```\n{}\n=>\n{}\nERROR: Value mismatch\n```".format(*functions)
    job = paste(compilers, body, "[InstCombine] Miscompilation")
    assert "call i8 @llvm.smax.i8(i8 %x, i8 -1)" in job.releases[0].output


def test_passing_releases_prove_nothing_about_an_assertion_and_the_build_is_offered(compilers):
    job = paste(compilers, "```c\nint x;\n```\n```\nclang: a.cpp:1: f(): Assertion `Depth >\n 0' failed.\n```")
    assert (letters(job.releases), job.spec.symptom.message) == ("ooo", "Depth >  0")
    assert "proves nothing" in job.conclusion.summary and "builds with assertions" in job.conclusion.advice


def test_a_mistyped_assertion_is_still_bisected_and_another_one_is_not(node, repo):
    commits = make_history(repo, [GOOD] * 3 + [BAD] * 3).commits
    for quoted, found in (("Widht > 0", commits[3]), ("isa<X>(Val)", None)):
        job = {"symptom": {"kind": "assertion", "message": quoted}, "bad_when": {"output": "Assertion .*typo"}}
        assert node.bisect(good=commits[0], bad="main", budget={"attempts": 2}, **job).conclusion.commit == found


def test_a_warning_that_became_an_error_does_not_hide_newer_releases(node_on):
    node = node_on(real_tools(14, "-Wno-error=implicit-function-declaration"), real_tools(15))
    source = 'int main(void) {\n#if defined __OPTIMIZE__ && __clang_major__ < 15\n  puts("x");\n#endif\n  puts("y");\n}'
    job = paste(node, f"```c\n{source}\n```", "Wrong code at -O2")
    assert (letters(job.releases), "-Wno-error=implicit-function" in job.spec.reference) == ("bg", True)


@pytest.mark.parametrize(
    ("script", "verdict"),
    [
        ('echo "a.c:1:1: warning: $1"; echo "1 warning generated."; echo 7', "good"),
        ("echo 7$1", "bad"),
        ('[ "$1" ] || kill -SEGV $$', "bad"),
        ("echo $RANDOM$RANDOM", "other"),
        (f'[ "$1" ] || exit 0; {ERROR}', "other"),
        (f'[ "$1" ] && exit 0; {CRASH}', "other"),
    ],
)
def test_a_reference(node_on, script, verdict):
    assert node_on(script).bisect(stop_after="releases", reference="tool -O0").releases[0].verdict == verdict


def test_a_reference_needs_no_good_end(node, repo):
    commits = make_history(repo, ["echo 7"] * 4 + ["echo 7$1"] * 3).commits
    assert node.bisect(bad="main", reference="tool -O0").conclusion.commit == commits[4]


def test_worse_code_is_bisected_by_its_length(node, repo):
    scripts = [assembly(*["nop"] * count, version=count) for count in (2, 3, 3, 9, 8, 9)]
    commits = make_history(repo, scripts).commits
    assert node.bisect(good=commits[0], bad="main", symptom={"kind": "worse-code"}).conclusion.commit == commits[3]


def test_the_releases_have_their_verdicts_before_anything_is_cloned(node_on, repo, home):
    commits = (history := make_history(repo, [GOOD] * 3 + [OTHER] * 3)).commits
    for major, commit in ((14, commits[0]), (15, commits[-1])):
        history.git("tag", f"llvmorg-{major}.0.0", commit)
    node = node_on(GOOD, OTHER)
    job = node.until(node.submit(good="14", bad="15"), lambda job: len(job.releases) == 2)
    assert (letters(job.releases), (home / "mirrors").exists()) == ("gb", False)
    assert node.finish(job.id).conclusion.commit == commits[3]
