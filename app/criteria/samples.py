"""What a criterion is learned from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from app.criteria.by_quote import ByQuote
from app.criteria.failure import ABORTS, ASSERTIONS, Failure
from app.criteria.gaps import warning_signs
from app.criteria.reading import read_failure
from app.criteria.rules import Condition, shows
from app.criteria.unlearned import EndName
from app.model.run import Run
from app.model.spec import JobSpec, Rule, Symptom, SymptomKind
from app.model.wording import generalize, pattern_for

_ERRORS = ("diagnostic", "linker", "ptxas", "nvlink", "exit")
# What a toolchain says of a feature that it lacks, and of an excerpt of a program.
_OF_A_FEATURE = (
    r"(?i)not found|unregistered|unsupported|not (?:yet )?(?:supported|implemented)|\[-W"
    r"|unknown (?:builtin|attribute|dialect|pragma|directive|clause|argument|target|instruction|intrinsic)"
)
_OF_AN_EXCERPT = r"undeclared|unknown type|no (?:template|member|type) named|expected |undefined (?:ref|sym)"


@dataclass(frozen=True)
class Samples:
    """Runs of one reproducer. Only `bad` is needed; the rest sharpens what is learned."""

    spec: JobSpec
    bad: Sequence[Run] = ()
    """On the toolchain that is thought to fail."""
    good: Sequence[Run] | None = None
    """On one that is thought to pass, if there is one to run."""
    claimed: frozenset[EndName] = frozenset()
    """The ends that someone vouches for. The others are only being tried."""
    are_releases: bool = False
    """Then the toolchains lie far apart, and have assertions only if their runs say so."""
    beside: Sequence[Run] = ()
    """On the neighbours of the failing toolchain, up to one that passes."""
    newer: Sequence[Run] = ()
    """On toolchains that came after it."""
    elsewhere: Sequence[Run] = ()
    """On any others, the likeliest to pass first."""

    @property
    def has_assertions(self) -> bool:
        return self.spec.build.assertions and not self.are_releases

    @property
    def kind(self) -> SymptomKind:
        return self.symptom.kind if self.symptom else "any"

    @property
    def symptom(self) -> Symptom | None:
        """A rule about an assertion cannot hold without assertions, so it is a symptom there."""
        patterns = [pattern for rule in self.spec.bad_when for pattern in rule.output]
        is_about_assertions = patterns and all("Assertion" in each or "UNREACHABLE" in each for each in patterns)
        if is_about_assertions and not (self.spec.symptom or self.spec.run or self.has_assertions):
            return Symptom(kind="assertion")
        return self.spec.symptom

    @property
    def has_a_check(self) -> bool:
        """Something in the job tells a wrong result from a right one."""
        is_quoted = self.quotes_output and ByQuote.tells_the_ends_apart(self)
        return bool(self.spec.bad_when or self.spec.good_when or self.spec.reference or is_quoted)

    @property
    def quotes_output(self) -> bool:
        """And has no other check."""
        symptom = self.symptom
        if not symptom or self.spec.bad_when or self.spec.good_when or self.spec.reference:
            return False
        return bool(
            symptom.message if symptom.kind == "wrong-code" else symptom.kind == "wrong-result" and symptom.output
        )

    @property
    def may_exit_0(self) -> bool:
        """Whether a run can be wrong without anything to tell."""
        return self.kind in ("any", "wrong-result", "wrong-code", "worse-code") and not self.has_a_check

    @property
    def passing_tells_nothing(self) -> bool:
        """The fault is said to be in the output, so exit code 0 is good only against a run that has shown it."""
        if not self.symptom or self.kind == "any" or self.symptom.program_fails:
            return False
        return self.may_exit_0 or self.kind == "wrong-code" or self.quotes_output

    @cached_property
    def shared(self) -> dict[str, Any]:
        """The fields that every kind of criterion has."""
        last_step, symptom = self.spec.reproducer.last_step, self.spec.symptom
        bad_when, good_when = (
            tuple(Condition(step=rule.step or last_step, **rule.model_dump(exclude={"step"})) for rule in rules)
            for rules in (self.spec.bad_when or _rules_implied_by(symptom), self.spec.good_when or _expected(symptom))
        )
        runnable = [run for run in self.teaching if "bad" in self.claimed and run.outcome.exit_code not in (126, 127)]
        tolerated = frozenset(generalize(sign) for run in runnable for sign in warning_signs(run))
        return {"last_step": last_step, "bad_when": bad_when, "good_when": good_when, "tolerated": tolerated}

    @cached_property
    def teaching(self) -> list[Run]:
        """Refusing the input is a failure only of a toolchain that is said to be bad, and is the newer end."""
        if "bad" in self.claimed and not self.spec.seeks_fix:
            return list(self.bad)
        return [run for run in self.bad if not _is_refused(run)]

    def proper_errors(self, failures: Sequence[Failure]) -> frozenset[str]:
        """Those that the input is seen to deserve. Any other may only mean that a toolchain is too old for it."""
        errors = [each.source_error for each in failures if each.in_llvm and each.source_error]
        if self.kind in ("assertion", "crash", "hang", "accepts-invalid"):
            errors += [error for error in _errors_in(self.newer) if not shows(error, [_OF_A_FEATURE, _OF_AN_EXCERPT])]
        if self.is_invalid and "good" in self.claimed and self.are_releases:
            errors += _errors_in(self.good or ())
        return frozenset(map(generalize, errors))

    @property
    def is_invalid(self) -> bool:
        return bool(self.symptom and self.symptom.invalid_input) or self.kind == "accepts-invalid"

    def improper_errors(self, failures: Sequence[Failure]) -> tuple[str, ...] | None:
        """Where the input is called invalid and no run shows how, every error counts but those that match these."""
        if not self.is_invalid or any(each.pass_name for each in failures):  # then the front end took the input
            return None
        if not self.are_releases:  # a commit's parent lacks nothing but that commit
            return ()
        if self.proper_errors(failures):
            return None
        return (_OF_A_FEATURE, _OF_AN_EXCERPT) if self.kind == "accepts-invalid" else (_OF_A_FEATURE,)

    def fits(self, failure: Failure, run: Run | None = None) -> bool:
        """Whether it could be the failure that the job tells of."""
        if not (symptom := self.symptom):
            return failure.kind not in ("missing", "limit")
        match symptom.kind:
            case "assertion" | "crash":
                return failure.kind in ABORTS and self._aborts_as_told(
                    failure, symptom, bool(run and run.has_assertions)
                )
            case "error" if symptom.message:
                return failure.kind in (*_ERRORS, "rejected", "fatal") and is_as_quoted(failure, symptom)
            case "error" | "any":
                is_excerpt = shows(failure.text, [_OF_A_FEATURE, _OF_AN_EXCERPT])
                return failure.kind in ABORTS or (failure.kind in _ERRORS and not is_excerpt)
            case "wrong-result":
                return not failure.is_compilers and failure.kind not in ("missing", "limit")
        return symptom.kind == "hang" and failure.kind == "timeout"

    def _aborts_as_told(self, failure: Failure, symptom: Symptom, is_checked: bool) -> bool:
        # Without assertions a toolchain gets past the quoted one. With them it may stop before the quoted crash.
        if symptom.kind == "assertion":
            is_in_its_place = not (self.has_assertions or is_checked) and failure.kind not in ASSERTIONS
        else:
            is_in_its_place = failure.kind in ASSERTIONS
        if symptom.message and not is_in_its_place:
            return is_as_quoted(failure, symptom)
        # A crash is often mended into a plain "LLVM ERROR".
        return not failure.is_clean_error and failure.matches(_quote(failure, "", symptom.in_pass))


def is_as_quoted(failure: Failure, symptom: Symptom) -> bool:
    """Whether it shows what the symptom quotes: its message, or for lack of one its pass."""
    is_shown = failure.kind != "crash" if symptom.message else bool(symptom.in_pass and failure.pass_name)
    return is_shown and failure.matches(_quote(failure, symptom.message, symptom.in_pass))


def _quote(like: Failure, message: str, in_pass: str) -> Failure:
    return replace(like, text=message, pass_name=in_pass, frames=(), is_quoted=True)


def _errors_in(runs: Sequence[Run]) -> list[str]:
    failures = (read_failure(run.outcome) for run in runs)
    return [failure.text for failure in failures if failure and failure.is_clean_error]


def _is_refused(run: Run) -> bool:
    failure = read_failure(run.outcome)
    return failure is not None and failure.kind == "rejected"


def _rules_implied_by(symptom: Symptom | None) -> list[Rule]:
    if symptom and symptom.kind in ("warning", "wrong-output"):
        lines = (line for line in symptom.message.splitlines() if line.strip())
        return [Rule(output=(pattern_for(line[:500]),)) for line in lines][:1]
    return [Rule(exit_codes=(0,))] if symptom and symptom.kind == "accepts-invalid" else []


def _expected(symptom: Symptom | None) -> list[Rule]:
    is_told = symptom and symptom.kind == "wrong-output" and symptom.expected
    return [Rule(output=(pattern_for(symptom.expected.splitlines()[0][:500]),))] if symptom and is_told else []
