"""What a report quotes judges, and its words only order the candidates."""

import pytest

from app.intake.draft import draft_report
from tests.support.projects import AS_LLC, make_history
from tests.support.releases import REAL, letters, real_tools

HEAD = "define double @f(double %x, double %y) {\n"
SUM = f"{HEAD}  %s = fadd double %x, 1.0\n  ret double %s\n}}"
REPORT = "`opt -passes=gvn -S a.ll` on\n```llvm\n{}\n```\ngives\n```llvm\n{}\n```\n"


def opt_that(edit):
    """The real parser and printer. A pass then makes this edit."""
    return {"opt": f"[[ $* = *passes* ]] || exec {REAL}/opt \"$@\"\n{REAL}/opt -S a.ll | sed '{edit}'"}


def answer(node, title, body):
    return node.bisect(**draft_report(title, body, offline=True).job, stop_after="releases", explain=False)


@pytest.mark.parametrize(
    ("edit", "quoted"),
    [
        ("s/1.000000e+00/2.000000e+00/", SUM.replace("1.0", "0x4000000000000000")),
        ("/fadd/d; s/ret double %s/ret double %x/", f"{HEAD}  ret double %x\n}}"),
    ],
)
def test_quoted_ir_is_compared_as_llvm_reads_it(node_on, edit, quoted):
    node = node_on(opt_that(""), opt_that("/fadd/d; s/ret double %s/ret double %y/"), opt_that(edit))
    assert letters(answer(node, "Miscompile of a sum", REPORT.format(SUM, quoted)).releases) == "ggb"


def test_a_quote_that_no_release_prints_clears_none(node_on):
    report = REPORT.format(SUM, SUM.replace("fadd", "fsub"))
    assert letters(answer(node_on(opt_that(""), opt_that("")), "GVN breaks a sum", report).releases) == "oo"


def test_a_misread_hang_has_a_rival(node_on):
    report = REPORT.format(SUM, SUM.replace("fadd", "fsub"))
    job = answer(node_on(opt_that(""), opt_that("s/fadd/fsub/")), "Miscompile of an infinite loop", report)
    assert (letters(job.releases), job.spec.symptom.kind, job.spec.timeout) == ("gb", "wrong-code", 120)


def test_alive2_judges_where_a_node_has_it(node_on):
    verdicts = (
        'grep -q fsub after.ll && echo "Transformation doesn\'t verify!" || echo Transformation seems to be correct!'
    )
    node = node_on(*(opt_that(edit) | {"alive-tv": verdicts} for edit in ("", "s/fadd/fsub/")))
    job = answer(node, "Miscompile of a sum", f"`opt -passes=gvn -S a.ll`\n```llvm\n{SUM}\n```")
    assert (letters(job.releases), "alive-tv" in job.spec.command) == ("gb", True)


def test_a_whole_program_is_run_before_and_after(node_on):
    program = "define i32 @main() {\n  ret i32 0\n}"
    lli = {"lli": f'{REAL}/clang -w "$1" -o program && ./program'}
    node = node_on(*(opt_that(edit) | lli for edit in ("", "s/ret i32 0/ret i32 1/")))
    assert letters(answer(node, "Miscompile", f"`opt -passes=gvn -S a.ll`\n```llvm\n{program}\n```").releases) == "gb"


def test_output_that_every_release_prints_is_not_wrong_unless_the_right_one_is_quoted_too(node_on):
    program = 'int puts(const char *);\nint main(void) {\n  puts("four");\n}'
    report = f"A wrong result.\n```c\n{program}\n```\nIt gives\n```\nfour\n```\n"
    node = node_on(real_tools(14), real_tools(15))
    assert letters(answer(node, "Wrong output", report).releases) == "oo"
    assert letters(answer(node, "Wrong output", f"{report}but should give\n```\nfive\n```\n").releases) == "bb"


@pytest.mark.parametrize("quoted", ["retq", "addl $3, %eax"])
def test_a_quote_that_does_not_tell_the_ends_apart_gives_way_to_their_difference(node, repo, quoted):
    scripts = [f"printf '\\t.text\\n\\taddl ${number}, %%eax\\n\\tretq\\n'" for number in (1, 1, 1, 2, 2)]
    commits = make_history(repo, scripts, AS_LLC).commits
    symptom = {"kind": "wrong-code", "message": quoted}
    job = node.bisect(command="llc", good=commits[0], bad="main", symptom=symptom, explain=False)
    assert job.conclusion.commit == commits[3]


def test_a_program_for_another_processor_is_named_as_the_reason():
    report = "```c\nint main(void) {\n  return 0;\n}\n```\n`clang --target=riscv64-linux-gnu -O3 a.c` is miscompiled."
    draft = draft_report("Miscompile", report, offline=True)
    assert not draft.runnable and "The program is for riscv64" in " ".join(draft.request)


def test_an_instruction_that_a_sentence_quotes_judges_too(node_on):
    report = f"`opt -passes=gvn -S a.ll` on\n```llvm\n{SUM}\n```\nleaves `%t = fsub double %x, 1.000000e+00`."
    assert letters(answer(node_on(opt_that(""), opt_that("s/fadd/fsub/")), "Miscompile", report).releases) == "gb"


def test_unrelated_errors_are_not_one_failure_for_a_report_that_quotes_none(node_on):
    errors = ("LLVM ERROR: aborting", "a.c:1:1: error: the type is wrong", "a.c:1:1: error: no such clause")
    node = node_on(*({"clang": f"echo '{each}'; exit 1"} for each in errors))
    assert letters(answer(node, "Lowering fails", "```c\nint f(void) {\n  return 0;\n}\n```").releases) == "ooo"


def test_an_assertion_that_an_error_only_echoes_is_none(node_on):
    node = node_on("""printf '%s\\n' 'a.s:2:1: error: bad' "Assertion \\`Legal' failed." '   ^'; exit 1""")
    job = node.bisect(symptom={"kind": "assertion", "message": "Legal"}, stop_after="releases")
    assert (letters(job.releases), job.releases[0].reason) == ("o", "error: bad")


def test_alive2s_target_in_the_input_is_not_taken_for_the_result(node_on):
    both = f"{SUM.replace('@f', '@src')}\n{SUM.replace('@f', '@tgt').replace('fadd', 'fsub')}"
    job = answer(
        node_on(opt_that(""), opt_that("s/fadd/fsub/")), "Miscompile", f"`opt -passes=gvn -S a.ll`\n```\n{both}\n```"
    )
    assert letters(job.releases) == "gb"


def test_a_new_error_is_not_the_failure_of_a_report_that_tells_of_none(node_on):
    node = node_on({"clang": "true"}, {"clang": "echo 'a.c:1:1: error: the type is wrong'; exit 1"})
    report = "```c\nint f(void) {\n  return 0;\n}\n```\nThis is true, where I expect false or a hard error."
    assert letters(answer(node, "Void values in clauses", report).releases) == "oo"


def test_a_bad_release_that_is_silent_about_the_error_of_the_one_before_is_not_called_good(node_on):
    refusing = {"clang": "echo 'a.c:1:1: error: it cannot be captured'; exit 1"}
    node = node_on(refusing, refusing, {"clang": "true"})
    assert letters(node.bisect(command="clang", bad="16", stop_after="releases").releases) == "ggb"
