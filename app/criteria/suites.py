"""The result of each test, read from what a test runner printed."""

from functools import lru_cache
from typing import Literal

from app.model.patterns import per_line

Result = Literal["passed", "failed", "skipped"]
# Of those whose lines nest, the outer comes first.
_LIT = r"^(?P<result>[A-Z]+): (?:\S+ :: )+(?P<name>.*) \(\d+ of \d+"
RESULT_LINES = (
    r"^ *\d+/\d+ Test +#\d+: (?P<name>.*?) \.*(?:\*\*\*| +)(?P<result>Passed|Failed|Exception|Timeout|Not Run|Skipped)",
    _LIT,
    r"^ *\d+/\d+ (?P<name>\S.*?) +(?P<result>OK|FAIL|SKIP|TIMEOUT|EXPECTEDFAIL|UNEXPECTEDPASS) +[\d.]+s",  # Meson
    r"^(?P<name>\S+\.py::\S+) (?P<result>PASSED|FAILED|SKIPPED|XFAIL)\b",
    r"^\[ +(?P<result>OK|FAILED|SKIPPED) +\] (?P<name>[\w/.]+).* \(\d+ ms\)$",  # GoogleTest
    r"^(?P<result>X?PASS|X?FAIL|SKIP): (?P<name>\S+)$",  # Automake
)
NO_TESTS = r"^No tests were found!!!|^\[=+\] 0 tests from 0 test"
# ABSENT is Culprit's own word, for a test that a commit does not have yet.
_PASSED = ("passed", "pass", "ok", "xfail", "flakypass", "expectedfail", "absent")
_FAILED = ("failed", "fail", "exception", "timeout", "xpass", "unexpectedpass")


@lru_cache(maxsize=256)
def results_in(output: str) -> dict[str, Result]:
    # Any program may print "FAIL: x", but only Automake a total.
    for line in RESULT_LINES if per_line(r"^# TOTAL: ").search(output) else RESULT_LINES[:-1]:
        if results := {found["name"]: _result(found["result"]) for found in per_line(line).finditer(output)}:
            return results
    return {}


def is_one_lit_test(output: str) -> bool:
    return len(results_in(output)) == 1 and bool(per_line(_LIT).search(output))


def why_no_test_ran(output: str) -> str | None:
    results = results_in(output)
    if results and {*results.values()} == {"skipped"}:
        return "the test is unsupported here, or did not run" if len(results) == 1 else "none of the tests ran"
    return "no test was found" if not results and per_line(NO_TESTS).search(output) else None


def _result(word: str) -> Result:
    return "passed" if word.lower() in _PASSED else "failed" if word.lower() in _FAILED else "skipped"
