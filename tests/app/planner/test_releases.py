"""What is said of the releases. Each row gives what each release does, from 14.0.0 on."""

import itertools

import pytest

from app.model.run import Run, Step
from tests.support.canned import on_releases
from tests.support.releases import letters


def ended(code, output=""):
    return Run(steps=(Step(name="command", exit_code=code, output=output),))


def crash(*frames, in_pass="", after=""):
    stack = "".join(f" #{number} 0x00007f0{number} {frame}\n" for number, frame in enumerate(frames))
    running = f"1.\tRunning pass '{in_pass}' on function '@f'\n" if in_pass else ""
    return ended(139, f"{after}Stack dump:\n{running}{stack}")


def fatal(text):
    return crash(after=f"LLVM ERROR: {text}\n")


def error(text, file="a.c"):
    return ended(1, f"{file}:1:2: error: {text}\n")


def assembly(*instructions, version=1):
    lines = [".text", f".LBB{version}:", *(f"\t{each} # v{version}" for each in instructions), f'.ident "{version}"']
    return ended(0, "\n".join(lines))


def ir(*instructions, name="x"):
    return ended(
        0, "\n".join(["define i8 @f(i8 %a) #0 {", *(f"  %{name} = {each}, !dbg !1" for each in instructions), "}"])
    )


GOOD, CRASH, OTHER = ended(0), crash(), fatal("Cannot select: t7")
INVALID, UNDECLARED = error("array has no size"), error("use of undeclared identifier 'x'")
TOO_OLD, HANG = error("expected type", "a.ll"), Run(steps=(Step(name="command", exit_code=137, timed_out=True),))
NO_DIALECT = error("Dialect `xegpu' not found for custom op 'xegpu.load'", "a.mlir")
IGNORED = ended(0, "clang: warning: a.hlsl: 'linker' input unused")
REFUSED = ended(1, "error: invalid argument '-std=c++17' not allowed with 'HLSL'")
CRASHES, ASSERTS = {"symptom": {"kind": "crash"}}, {"symptom": {"kind": "assertion", "message": "Ready"}}
LOWERING = crash("llvm::Lowering::arguments(int) (/lib/libLLVM.so+0x1)", in_pass="ISel")
WILD = [crash(f"llvm::{name}(int) const::Table a.cpp:0:0", in_pass="ISel") for name in ("Matcher::select", "X86::cost")]


def guess(command="tool", *others):
    readings = [{"command": each, "guessed": True} for each in (command, *others)]
    return {"command": command, "drafted": readings[0], "alternatives": readings[1:]}


def case(runs, verdicts, says="", never="\0", **job):
    return runs, job, verdicts, says, never


CASES = {
    "a regression and its fix": case(
        [TOO_OLD, GOOD, OTHER, GOOD], "ogbg", "between 15.0.0 and 16.0.0. Fixed in 17.0.0."
    ),
    "never good": case([OTHER, OTHER], "bb", "Not a regression"),
    "never bad": case([TOO_OLD, GOOD], "og", "No release shows"),
    "nothing judged": case([TOO_OLD, TOO_OLD], "oo", "No release could be judged"),
    "too old to tell": case([TOO_OLD, OTHER], "ob", "no older release could be judged"),
    "the good end fails": case([OTHER, OTHER], "bb", "The good end, 14.0.0, fails", good="14", bad="15"),
    "an end that is no release": case([GOOD, OTHER], "gb", "between", bad="trunk"),
    "another failure is named as one": case([GOOD, CRASH, OTHER], "gbo", "16.0.0 fails in another way", bad="15"),
    "older releases crash elsewhere": case([CRASH, OTHER], "ob", "14.0.0 fails in another way", "It fails from"),
    "a crash that moves, in a report": case(
        [crash(in_pass="CSE"), crash(in_pass="Live")], "bb", "Not a regression", **CRASHES
    ),
    "but not from the pass that it names": case(
        [crash(in_pass="CSE"), crash(in_pass="Live")], "ob", symptom={"kind": "crash", "in_pass": "Live"}
    ),
    "a jump into data has no frame": case([GOOD, *WILD], "gbb", "between 14.0.0 and 15.0.0"),
    "an old crash is not the same unless shown": case(
        [LOWERING, GOOD, *WILD], "ogbb", "14.0.0 fails in another way", "also fails", **CRASHES
    ),
    "not fixed if it comes back": case([GOOD, OTHER, GOOD, OTHER], "gbgb", "fails again in 17.0.0", "Fixed", bad="15"),
    "not fixed if a newer one crashes": case([OTHER, GOOD, CRASH], "bgo", "passes again in 15.0.0", "Fixed", bad="14"),
    "not fixed without assertions": case([GOOD, CRASH, GOOD], "gbg", "may still have the bug", "Fixed", **ASSERTS),
    "one lucky run is no fix": case(
        [GOOD, CRASH, itertools.chain([GOOD], itertools.repeat(CRASH))], "gbb", never="Fixed"
    ),
    "nor is it a good end": case(
        [GOOD, itertools.cycle([GOOD] * 5 + [CRASH]), CRASH], "gbb", "between 14.0.0 and 15.0.0"
    ),
    "an assertion's crash": case([GOOD, CRASH], "gb", bad_when={"output": "Assertion .*x"}),
    "too old for valid code": case([UNDECLARED, CRASH, GOOD], "obg", **CRASHES),
    "a later error shows it invalid": case([INVALID, CRASH, INVALID], "gbg", **CRASHES),
    "an error before the crash": case([UNDECLARED, crash(after=UNDECLARED.transcript)], "gb"),
    "a feature that came and went": case([UNDECLARED, CRASH, UNDECLARED], "obo", never="regression between", **CRASHES),
    "a lacking dialect is no proper error": case(
        [NO_DIALECT, CRASH], "ob", symptom={"kind": "crash", "invalid_input": True}
    ),
    "nor is any, where the crash comes after the front end": case(
        [INVALID, crash(in_pass="GVN")], "ob", symptom={"kind": "crash", "invalid_input": True}
    ),
    "the good end vouches for its error": case(
        [INVALID, CRASH], "gb", good="14", symptom={"kind": "crash", "invalid_input": True}
    ),
    "mended into an error": case([CRASH, ended(1, "LLVM ERROR: no")], "bg", **CRASHES),
    "an error is no crash": case([GOOD, UNDECLARED], "go", **CRASHES),
    "only that node": case(
        [fatal("Cannot select: t9: i1 = setcc t2"), fatal("Cannot select: 0x1f: i1 = mul 0x2a, 0x3b"), CRASH],
        "obo",
        symptom={"kind": "crash", "message": "Cannot select: t1: i1 = mul t2"},
    ),
    "a message that grew": case(
        [fatal("No such CPU"), fatal("Folding did not end."), fatal("Folding f did not end. Use a flag for that.")],
        "obb",
        symptom={"kind": "crash", "message": "Folding f did not end. Use a flag for that."},
    ),
    "another error than the reported one": case(
        [GOOD, INVALID], "go", bad="15", symptom={"kind": "error", "message": "no such thing"}
    ),
    "an excerpt fails everywhere": case([UNDECLARED] * 2, "oo", symptom={"kind": "error"}),
    "an old error is not the reported one": case([INVALID, GOOD], "og", never="Fixed", symptom={"kind": "error"}),
    "a header that old releases lack": case([error("'new.h' file not found"), GOOD], "og", never="Fixed"),
    "a flag of ours": case(
        [IGNORED, REFUSED], "oo", "only a guess", "regression", symptom={"kind": "error"}, **guess()
    ),
    "a flag of ours that some take": case(
        [GOOD, REFUSED], "oo", never="regression", symptom={"kind": "error"}, **guess()
    ),
    "a guess that passes": case([GOOD, GOOD], "oo", "not seen", "No release shows", **CRASHES, **guess()),
    "a flag that one release wrongly refuses": case([GOOD, REFUSED], "gb", "between"),
    "a quoted warning needs no rule": case(
        [GOOD, ended(0, "a.c:7:1: warning: odd 3")],
        "gb",
        symptom={"kind": "warning", "message": "a.c:1:1: warning: odd 4"},
    ),
    "invalid code is accepted": case([INVALID, GOOD], "gb", good="14", bad="15"),
    "or the older one is only too old": case(
        [UNDECLARED, GOOD], "ob", never="regression between", symptom={"kind": "accepts-invalid"}
    ),
    "a hang": case([GOOD, HANG], "gb", symptom={"kind": "hang"}, bad_when={"timed_out": True}),
    "a slow good end": case(
        [Run(steps=(Step(name="command", exit_code=0, seconds=45),)), HANG],
        "gb",
        good="14",
        bad="15",
        timeout=300,
        symptom={"kind": "hang"},
    ),
    "other output": case([ended(0, n) for n in "123"], "obg", "Fixed in 16.0.0.", good="16", bad="15", find="fix"),
    "other output, and no good end": case([INVALID, *(ended(0, n) for n in "122")], "ogbb", "between", bad="17"),
    "other code, and no good end": case([assembly("nop"), assembly("ret")], "gg", bad="15"),
    "only a banner differs": case([assembly("ret"), assembly("ret", version=2)], "gg", good="14", bad="15"),
    "a number": case([ended(0, n) for n in ("10", "11", "30")], "ggb", good="14", bad="16", metric={"pattern": "(.+)"}),
    "longer code than the good end's": case(
        [assembly(*["nop"] * n) for n in (1, 2, 7, 8)], "ggbb", good="14", symptom={"kind": "worse-code"}
    ),
    "a rise that nobody reported": case(
        [assembly("ret"), assembly("nop", "ret")], "oo", symptom={"kind": "worse-code"}
    ),
    "no contrast": case([assembly("ret")] * 2, "oo", bad="15", symptom={"kind": "worse-code"}),
    "as long as the quoted assembly": case(
        [assembly("mov a", "test b", "ret"), assembly("lea a", "cmp b", "ret"), assembly("nop", "ret"), UNDECLARED],
        "bbgo",
        symptom={"kind": "worse-code", "message": "mov test ret", "excess": 2},
    ),
    "quoted IR": case(
        [ir("add i8 %a, %a"), ir("shl i8 %a, 1", name="y")],
        "gb",
        symptom={"kind": "wrong-code", "message": "% = shl i8 %, 1"},
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_answer(name):
    runs, job, verdicts, says, never = CASES[name]
    outcome = on_releases({"tool": runs}, **job)
    summary = outcome.conclusion.summary
    assert (letters(outcome.releases), says in summary, never in summary) == (verdicts, True, False), summary


def test_no_table_of_data_is_named_as_a_frame_and_no_caller_as_the_place():
    assert on_releases({"tool": WILD}).progress.failure == "crash (SIGSEGV), in the pass 'ISel'"
    stripped = crash("(/lib/libLLVM.so.19.1+0x12)", "llvm::DAG::combine(int) (/lib/libLLVM.so.19.1+0x34)")
    assert on_releases({"tool": [stripped]}).progress.failure == "crash (SIGSEGV) below llvm::DAG::combine"


def test_both_edges_are_run_again_and_are_the_conclusions_ends():
    outcome = on_releases({"tool": [GOOD, GOOD, OTHER, OTHER, OTHER, GOOD, GOOD]})
    assert {version for version, count in outcome.runs.items() if count > 1} == {f"{n}.0.0" for n in (15, 16, 18, 19)}
    end = outcome.conclusion
    assert (end.good, end.bad, end.fixed_in, end.output) == ("15.0.0", "16.0.0", "19.0.0", OTHER.transcript)


@pytest.mark.parametrize(
    ("said", "runs", "settled"),
    [
        ({"good": "15", "bad": "14", "find": "fix"}, [GOOD, CRASH, CRASH], ("14", "15", "regression")),
        ({"good": "15", "bad": "16"}, [GOOD, CRASH, CRASH], (None, "16", "regression")),
        ({"good": "16", "bad": "15", "find": "fix"}, [CRASH, GOOD, GOOD], ("16", "14.0.0", "fix")),
    ],
)
def test_the_evidence_settles_a_reports_ends(said, runs, settled):
    outcome = on_releases({"tool": runs}, **CRASHES, **said)
    assert ((outcome.spec.good, outcome.spec.bad, outcome.spec.find), len(outcome.conclusion.notes)) == (settled, 1)


WRITTEN = {"command": "opt a.ll", "drafted": {"command": "opt a.ll"}}


def test_a_guess_that_only_compiles_does_not_replace_a_command_that_is_refused():
    runs = {"opt a.ll": [TOO_OLD] * 2, "opt -O2 a.ll": [GOOD] * 2}
    outcome = on_releases(runs, **CRASHES, **WRITTEN, alternatives={"command": "opt -O2 a.ll", "guessed": True})
    assert (outcome.spec.command, letters(outcome.releases)) == ("opt a.ll", "oo")


@pytest.mark.parametrize("first", [WRITTEN, guess("opt a.ll")])
def test_another_tools_crash_is_not_the_reported_assertion(first):
    job = first | ASSERTS | {"alternatives": {"command": "llc -O0 a.ll", "guessed": True}}
    outcome = on_releases({"opt a.ll": [GOOD] * 2, "llc -O0 a.ll": [GOOD, CRASH]}, **job)
    assert (outcome.spec.command, letters(outcome.releases)) == ("opt a.ll", "oo")


def test_a_guess_takes_the_place_of_a_reports_command_aloud_and_never_that_of_a_corrected_one():
    job = WRITTEN | CRASHES | {"alternatives": {"command": "opt -O2 a.ll", "guessed": True}}
    runs = {"opt a.ll": [GOOD] * 2, "opt -O1 a.ll": [GOOD] * 2, "opt -O2 a.ll": [GOOD, CRASH]}
    replaced, corrected = on_releases(runs, **job), on_releases(runs, **job | {"command": "opt -O1 a.ll"})
    assert replaced.conclusion.summary.startswith("The command as written shows no such failure")
    assert (corrected.spec.command, letters(corrected.releases)) == ("opt -O1 a.ll", "gg")
