"""What a search answers, for each kind of history. Every row runs on a real repository."""

from dataclasses import dataclass, field

import pytest

from tests.support.projects import BAD, GOOD, OTHER, UNBUILDABLE, make_history

TOO_OLD = 'echo "llc: error: llc: a.ll:2:20: error: expected type" >&2; exit 1'
UNKNOWN_FLAG = "echo \"tool: Unknown command line argument '-new'.\" >&2; exit 1"
IGNORES_FLAG = "echo \"clang: warning: argument unused during compilation: '--offload-arch=sm_80'\" >&2"
SAME_CODE = 'echo "tool: /src/Fold.cpp:9: void fold(): Assertion \\`Depth < 4\' failed." >&2; exit 134'
INVALID = "echo \"a.cpp:3:5: error: use of undeclared identifier 'x'\" >&2"
CRASH = 'echo "Stack dump:" >&2; kill -SEGV $$'
HANG = "sleep 600"


def fails_on(argument):
    return f'if [ "$1" = {argument} ]; then {BAD}; fi'


@dataclass
class Situation:
    scripts: list
    kind: str
    candidates: range | list = ()
    job: dict = field(default_factory=dict)
    """Whole numbers under `good` and `bad` stand for commits. They are the ends of the history unless given."""
    says: str = ""
    """In the summary, the advice, the output or what was learned."""
    builds: int = 9


def culprit(scripts, at, says="", builds=9, **job):
    return Situation(scripts, "culprit", [at], job, says, builds)


def between(scripts, first, last, says="", builds=12, **job):
    return Situation(scripts, "range", range(first, last + 1), job, says, builds)


def no_answer(kind, scripts, says, builds=9, **job):
    return Situation(scripts, kind, (), job, says, builds)


def withheld(scripts, at, says, **job):
    return Situation(scripts, "inconclusive", [at], job, says)


def timed(values, noise=3):
    return [f"echo kernel: $(( {value} + RANDOM % {noise} )) ms" for value in values]


KERNEL_TIME = {"pattern": r"kernel: (\d+) ms"}
ANY_FAILURE = [{"failed": True}, {"timed_out": True}]
PLAIN = [GOOD] * 5 + [BAD] * 4

VERDICTS = {
    "the failure is learned": culprit(PLAIN, 5, "assertion `Width > 0`"),
    "a signal": culprit([GOOD] * 3 + [CRASH] * 2, 3, "SIGSEGV"),
    "a crash behind a pipe": culprit(PLAIN, 5, "Width > 0", command="tool | cat"),
    "any failure, behind a pipe": culprit(PLAIN, 5, command="tool | cat", bad_when=ANY_FAILURE),
    "a failure of the second step": culprit(PLAIN, 5, command="cp $(which tool) a.out", run="./a.out"),
    "a different failure before the culprit": culprit([GOOD] * 2 + [OTHER] * 4 + [GOOD] + [BAD] * 2, 7),
    "a different failure after the culprit": culprit([GOOD] * 2 + [BAD] + [OTHER] * 5 + [BAD], 2),
    "another assertion with the same exit code": culprit([GOOD] + [SAME_CODE] * 5 + [GOOD] + [BAD] * 2, 7),
    "another plain failure with the same exit code": culprit(
        [GOOD] + ["echo no licence; exit 1"] * 5 + [GOOD] + ["echo got $RANDOM; exit 1"] * 2, 7
    ),
    "both edges where the message changed": between(
        [GOOD] * 3 + [OTHER] * 3 + [BAD] * 3, 3, 6, "One defect can change its message"
    ),
    "several signatures": culprit(
        [GOOD] * 3 + [OTHER] * 3 + [BAD] * 3, 3, bad_when={"output": ["Cannot select", "Width > 0"]}
    ),
    "any failure": culprit([GOOD] * 3 + [OTHER] * 3 + [BAD] * 3, 3, bad_when=ANY_FAILURE),
    "a pattern that must be absent": culprit(
        [GOOD] + [OTHER] * 5 + [GOOD] + [BAD] * 2, 7, bad_when={"exit_codes": 134, "unless": "Cannot select"}
    ),
    "input too new for the good end": culprit([TOO_OLD] * 5 + [GOOD] * 2 + [BAD] * 2, 7),
    "rejected input meets no rule about exit codes": culprit(
        [UNKNOWN_FLAG] * 5 + [GOOD] * 2 + ["exit 1"] * 2, 7, bad_when={"exit_codes": 1}
    ),
    "input too new up to the first failure": no_answer("no_good_revision", [TOO_OLD] * 4 + [BAD] * 4, "expected type"),
    "an ignored flag is no pass": no_answer("no_good_revision", [IGNORES_FLAG] * 4 + [BAD] * 4, "argument unused"),
    "a failed control": between(
        [GOOD] * 3 + [BAD] * 2 + [fails_on("repro")] * 3,
        3,
        5,
        "the control failed",
        command="tool repro",
        control="tool control",
    ),
    "a failed first step": between(
        [GOOD] * 3 + [fails_on("compile")] * 2 + [fails_on("start")] * 3, 3, 5, command="tool compile", run="tool start"
    ),
    "a crash after an error in the source": culprit([f"{INVALID}; exit 1"] * 3 + [f"{INVALID}; {CRASH}"] * 3, 3),
    "invalid code is accepted": culprit(
        [f"{INVALID}; exit 1"] * 3 + ["true"] * 3, 3, good_when={"output": "undeclared"}
    ),
    "a hang": culprit([GOOD] * 2 + [HANG], 2, "time-out", timeout=3),
    "a hang under timeout(1)": culprit([GOOD] * 2 + [HANG], 2, "time-out", command="timeout 3 tool"),
    "wrong output with exit 0": culprit(["echo sum=1024"] * 5 + ["echo sum=953"] * 4, 5, "`sum=953` when bad"),
    "wrong output beside a changing line": culprit(
        ["echo took $RANDOM; echo sum=1024"] * 5 + ["echo took $RANDOM; echo sum=953"] * 4, 5
    ),
    "a third output is neither": between(["echo 1"] * 3 + ["echo 2"] * 2 + ["echo 3"] * 3, 3, 5),
    "wrong output by a rule": culprit(["echo PASS"] * 5 + ["echo FAIL"] * 4, 5, bad_when={"output": "^FAIL"}),
    "a number": culprit(timed([190] * 5 + [320] * 4), 5, "above 25", metric=KERNEL_TIME),
    "a number that fell": culprit(timed([320] * 2 + [190] * 3), 2, metric=KERNEL_TIME | {"worse": "lower"}),
    "elapsed time": culprit([GOOD, GOOD, HANG], 2, "the time in seconds", metric={}, timeout=2),
    "ends that cannot be told apart": no_answer(
        "not_reproduced", timed([190] * 5, noise=40), "cannot be told apart", builds=2, metric=KERNEL_TIME
    ),
    "a number that got better": no_answer(
        "not_reproduced", timed([320] * 2 + [190] * 2), "better one", builds=2, metric=KERNEL_TIME
    ),
    "a number that creeps": withheld(timed(range(100, 200, 10), noise=1), 5, "creeps", metric=KERNEL_TIME),
}

SEARCHES = {
    "the first commit after the good end": culprit([GOOD] + [BAD] * 8, 1),
    "the bad end itself": culprit([GOOD] * 8 + [BAD], 8),
    "neighbouring ends": culprit([GOOD, BAD], 1, builds=2),
    "the bad end passes": no_answer("not_reproduced", [GOOD] * 6, "print the same", builds=2),
    "the bad end fails in another way": no_answer(
        "not_reproduced", [GOOD] * 3 + [OTHER] * 3, "Cannot select", builds=1, bad_when={"output": "Width"}
    ),
    "the ends behave the other way round": no_answer(
        "not_reproduced", [BAD] * 3 + [GOOD] * 3, "it is the good end that does not", builds=2
    ),
    "the command is misspelled": no_answer("not_reproduced", PLAIN, "command not found", builds=1, command="toool"),
    "the good end fails too": no_answer("no_good_revision", [BAD] * 9, "fails in the same way"),
    "a fix": culprit([BAD] * 5 + [GOOD] * 4, 5, "fixes", find="fix", bad=0, good=8),
    "a fix behind another failure": between([BAD] * 3 + [OTHER] * 2 + [GOOD] * 3, 3, 5, find="fix", bad=0, good=7),
    "a fix with no good end": culprit([BAD] * 5 + [GOOD] * 4, 5, find="fix", bad=0, good=None),
    "a fix with no bad end": culprit([GOOD] + [BAD] * 4 + [GOOD] * 4, 5, find="fix", bad=None, good=8),
    "not fixed yet": no_answer("no_good_revision", [BAD] * 6, "Not fixed yet", find="fix", bad=0, good=None),
    "learning to read the input is no fix": no_answer(
        "not_reproduced", [TOO_OLD] * 3 + [GOOD] * 3, "expected type", find="fix", bad=0, good=5
    ),
    "a broken stretch beside the culprit": culprit([GOOD] * 2 + [UNBUILDABLE] * 4 + [GOOD] + [BAD] * 2, 7),
    "a culprit inside a broken stretch": between([GOOD] * 3 + [UNBUILDABLE] * 3 + [BAD] * 3, 3, 6, "does not build"),
    "60 broken commits in 256": between([GOOD] * 100 + [UNBUILDABLE] * 60 + [BAD] * 96, 100, 160, builds=30),
    "the bad end does not build": culprit([GOOD] * 3 + [BAD] * 4 + [UNBUILDABLE] * 2, 3, bad_when={"output": "Width"}),
    "the good end does not build": culprit([UNBUILDABLE] * 2 + [GOOD] + [BAD] * 6, 3),
    "nothing builds": no_answer("not_reproduced", [UNBUILDABLE] * 5, "syntax error"),
    "no good end": culprit([GOOD] * 26 + [BAD] * 6, 26, good=None),
    "no bad end": culprit(PLAIN, 5, bad=None),
    "neither end": culprit(PLAIN, 5, good=None, bad=None),
    "never good": no_answer("no_good_revision", [BAD] * 9, "Not a regression", good=None),
    "gone on trunk": culprit([GOOD] * 2 + [BAD] * 5 + [GOOD] * 2, 2, "no longer fails", bad=None),
    "never bad": no_answer("not_reproduced", [GOOD] * 5, "No revision that was tried", good=None, bad=None),
}


@pytest.mark.parametrize("name", VERDICTS | SEARCHES)
def test_the_answer(name, node, repo):
    situation = (VERDICTS | SEARCHES)[name]
    commits = make_history(repo, situation.scripts).commits
    fields = {"good": 0, "bad": -1, "budget": {"attempts": 6}} | situation.job
    job = node.bisect(**fields | {end: commits[fields[end]] for end in ("good", "bad") if fields[end] is not None})

    found = job.conclusion
    assert found, job.error
    assert (found.kind, [commits.index(c) for c in found.candidates]) == (situation.kind, [*situation.candidates])
    assert found.commit == (found.candidates[0] if found.kind == "culprit" else None)
    told = [found.summary, found.advice, found.output, job.progress.failure, *found.notes]
    assert situation.says in "\n".join(filter(None, told))
    assert job.cost.builds <= situation.builds
