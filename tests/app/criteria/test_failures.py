"""Each file in failures/ holds `exit CODE: HOW IT IS SHOWN`, and then a step's output."""

import itertools
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.criteria.learner import learn
from app.criteria.output import condense
from app.criteria.reading import read_failure
from app.criteria.samples import Samples
from app.errors import InputError
from app.model.run import Run, Step
from app.model.spec import JobSpec
from tests.support.releases import learned

CASES = {
    path.stem: re.fullmatch(r"exit (\d+): (.*?)\n(.*)", path.read_text(), re.DOTALL).groups()
    for path in sorted(Path(__file__).with_name("failures").glob("*.txt"))
}
NOISE = "  %5 = add i32 %3, %4\n" * 4000
JOB = JobSpec(command="llc a.ll")


def step_of(code, output, patterns=()):
    return Step(name="command", exit_code=int(code), output=condense(output, patterns))


def failure_in(name, change=str):
    code, _, output = CASES[name]
    return read_failure(step_of(code, change(output)))


def elsewhere(output):
    """As another build on another machine prints it."""
    for old, new in (("/src/", "../work/llvm-project/"), ("3fa91c", "e07b55"), ("fd02", "803"), ("55d0c", "5631e")):
        output = output.replace(old, new)
    return re.sub(r"(?<=[: %])(12|212|578|1377|4121)\b", lambda number: str(int(number[0]) + 7), output)


@pytest.mark.parametrize("name", CASES)
def test_the_failure_is_read(name):
    assert str(failure_in(name)) == CASES[name][1]


@pytest.mark.parametrize("name", CASES)
def test_a_signature_survives_other_paths_lines_addresses_and_temporary_names(name):
    assert failure_in(name).matches(failure_in(name, elsewhere))


@pytest.mark.parametrize("name", CASES)
def test_a_signature_survives_colours_and_cutting(name):
    def buried(output):
        return NOISE + output.replace("error: ", "\x1b[0;1;31merror: \x1b[0m").replace("\n", "\r\n") + NOISE

    assert len(condense(buried(CASES[name][2]), ())) < len(NOISE)
    assert failure_in(name, buried) == failure_in(name)


def test_no_two_cases_are_confused():
    assert [pair for pair in itertools.permutations(CASES, 2) if failure_in(pair[0]).matches(failure_in(pair[1]))] == []


def test_a_crash_is_known_without_symbols_and_without_inlining():
    inner = " #3 0x000055d0c2011000 llvm::MachineOperand::getReg() const MachineOperand.h:369:5\n"
    crash = failure_in("signal_symbolized")
    assert crash.matches(failure_in("signal_symbolized", lambda output: output.partition(" #0")[0]))
    assert crash.matches(failure_in("signal_symbolized", lambda output: output.replace(" #3", f"{inner} #3")))


def test_rules_hold_in_output_that_was_cut():
    job = JobSpec(command="x", bad_when={"output": "^lost 3$", "unless": "^on the host$"})
    outputs = ("lost 3\n", f"lost 3\n{NOISE}on the host\n", "lost 4\n")
    runs = [Run(steps=[step_of(0, NOISE + output + NOISE, job.patterns)]) for output in outputs]
    assert [learned(job, []).judge(run).verdict for run in runs] == ["bad", "good", "good"]


def test_outputs_that_differ_only_where_they_were_cut_are_told_apart():
    good, bad = (Run(steps=[step_of(0, f"{NOISE}sum={total}\n{NOISE}")]) for total in (1024, 1023))
    criterion = learn(Samples(JOB, [bad] * 9, [good] * 9, frozenset({"good", "bad"})), attempts=9)
    assert [criterion.judge(run).verdict for run in (good, bad)] == ["good", "bad"]


LINES = st.sampled_from([line for _, _, output in CASES.values() for line in output.splitlines(keepends=True)])
PIECES = st.one_of(LINES, st.text(max_size=20), LINES.flatmap(lambda s: st.slices(len(s)).map(s.__getitem__)))


@settings(deadline=None, max_examples=150)
@given(st.integers(0, 255), st.lists(PIECES, max_size=12).map("".join))
def test_any_output_gets_a_verdict(code, output):
    run = Run(steps=[step_of(code, output)])
    failure = read_failure(run.outcome)
    assert (failure.matches(failure) and str(failure)) if failure else code == 0
    assert not failure or learned(JOB, [run]).judge(run).verdict != "good"


@settings(deadline=None, max_examples=150)
@given(st.text(r"ab()[]{}|*+?^$.\,-19dPpb<>=!:i é" + "\n\0", max_size=12))
def test_any_pattern_is_refused_or_gives_a_verdict(pattern):
    try:
        job = JobSpec.read({"command": "x", "bad_when": {"output": pattern}}, "The job")
    except InputError as error:
        assert "pattern" in str(error) or "NUL" in str(error)
    else:
        assert learned(job, []).judge(Run(steps=[step_of(0, "ab 19é\n" * 3)])).verdict in ("good", "bad")


@pytest.mark.parametrize("unit", ["a", "a/", "<", " ", "1.", "Assertion `", "#1 0x1 f<", "error: ", "\n"])
def test_repetitive_output_and_explosive_patterns_do_not_hang(unit):
    """With backtracking, these would outlast the suite's time limit."""
    job = JobSpec(command="x", bad_when={"output": r"^(.*.*)*(a|aa)+\d{9}$"})
    run = Run(steps=[step_of(1, unit * (200_000 // len(unit)), job.patterns)])
    assert learned(job, [run]).judge(run).verdict == "other"
    assert learned(JOB, [run]).judge(run).verdict == "bad"
