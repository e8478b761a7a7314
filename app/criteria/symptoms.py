"""Whether a failure is like the one that a report tells of. Reports wrap and mistype, and releases reword."""

import re
from difflib import SequenceMatcher

from app.criteria.failures import ABORTS, Failure
from app.model.spec import JobSpec, Symptom
from app.model.wording import generalize

_CHECKS = ("assertion", "unreachable")  # releases have neither, and crash in their place, if at all
_ERRORS = ("diagnostic", "linker", "ptxas", "nvlink", "exit")
# What an excerpt of a program gives, or one in another language or standard.
_INCOMPLETE = re.compile(
    r"file not found|undeclared|unknown type name|no (?:template|member|type) named|expected |undefined (?:ref|sym)"
)
_SAME_WORDS = 0.8


def resembles(failure: Failure, symptom: Symptom) -> bool:
    if symptom.kind in ("assertion", "crash"):
        return (
            failure.kind in ABORTS and _same_pass(failure.pass_name, symptom.in_pass) and _aborts_so(failure, symptom)
        )
    if symptom.kind == "error" and symptom.message:
        return failure.kind in (*_ERRORS, "rejected", "fatal") and alike(failure.text, symptom.message)
    if symptom.kind in ("error", "any"):
        return failure.kind in (*_ERRORS, *ABORTS) and not _INCOMPLETE.search(failure.text)
    if symptom.kind == "wrong-result":
        return not failure.is_compilers and failure.kind not in ("missing", "limit")
    return symptom.kind == "hang" and failure.kind == "timeout"


def akin(one: Failure, other: Failure, symptom: Symptom | None) -> bool:
    """For prebuilt releases, which lie years apart, and whose stripped programs misname their frames."""
    if one.step != other.step or not _same_pass(one.pass_name, other.pass_name):
        return False
    if one.kind == other.kind == "crash" and one.in_llvm and other.in_llvm:
        return bool(symptom or {*one.frames} & {*other.frames})
    if symptom and one.kind == other.kind == "fatal" and _is_reworded(one, other):
        return True
    if not symptom or not resembles(one, symptom):
        return False
    if symptom.message or symptom.kind in ("assertion", "wrong-result"):
        return True
    return one.kind == other.kind and alike(one.text, other.text)


def is_about_assertions(spec: JobSpec) -> bool:
    if spec.symptom:
        return spec.symptom.kind == "assertion"
    patterns = [pattern for rule in spec.bad_when for pattern in rule.output]
    return not spec.run and bool(patterns) and all("Assertion" in p or "UNREACHABLE" in p for p in patterns)


def alike(one: str, other: str) -> bool:
    """One may be only the start of the other."""
    shorter, longer = sorted((_gist(one), _gist(other)), key=len)
    if shorter.startswith("cannotselect:") and longer.startswith("cannotselect:") and len(shorter) > 13:
        return shorter == longer
    if len(shorter) >= 12 and shorter in longer:
        return True
    return SequenceMatcher(None, shorter, longer, autojunk=False).ratio() >= _SAME_WORDS


def _is_reworded(one: Failure, other: Failure) -> bool:
    """The same pass gives up, or one message has all the other's words. Two nodes that cannot be selected differ."""
    if "Cannot select" in one.text + other.text:
        return False
    fewer, more = sorted(({*generalize(each.text).split()} for each in (one, other)), key=len)
    return bool(one.pass_name and one.pass_name == other.pass_name) or (len(fewer) > 3 and fewer <= more)


def _aborts_so(failure: Failure, symptom: Symptom) -> bool:
    if not symptom.message:  # a crash is often mended into a plain "LLVM ERROR"
        return not failure.is_clean_error
    if failure.kind in _CHECKS:  # it may stop a build with assertions before the reported crash
        return symptom.kind == "crash" or alike(failure.text, symptom.message)
    return symptom.kind == "assertion" or alike(failure.text, symptom.message)


def _gist(message: str) -> str:
    if node := re.match(r"Cannot select: (?:\S+: \S+ = |intrinsic )([%\w:.]+)", message):
        message = f"Cannot select: {node[1]}"
    return generalize(re.sub(r" \(aka '[^']*'\)", "", message)).lower().replace(" ", "")[:300]


def _same_pass(one: str, other: str) -> bool:
    """Some versions name only the pass manager, or its whole pipeline."""
    return not (one and other) or bool(re.search(r"\(|Pass Manager", one + other)) or alike(one, other)
