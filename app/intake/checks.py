"""What tells a bad run from a good one, by what the report complains of."""

import re
from collections.abc import Sequence
from typing import Any

from app.intake.commands import Attempt
from app.intake.passages import Passage, first_match
from app.intake.printouts import find_listing
from app.intake.sources import Source
from app.intake.symptoms import Complaint, literal
from app.model.spec import SymptomKind

HANG_SECONDS = 5
_INVALID = (
    r"(?i)(^|\b(on|for|with|of|an?|this|compiling|parsing) )(invalid|ill.?formed|erroneous|malformed)"
    r" (\S+ )?(code|input|program|source|syntax)|on.invalid"
    r"|\bis (\w+ )?(invalid|ill.?formed)|error.recovery|syntax error"
)
_MAIN = re.compile(rb"\bmain\s*\(|(?i:^\s*program\b|^\s*end\s*$)", re.MULTILINE)


def has_main(source: Source) -> bool:
    return bool(_MAIN.search(source.content[: 1 << 20]))


def kind_of(complaint: Complaint, *, can_run: bool, is_checked: bool) -> SymptomKind | None:
    """`is_checked`: the report's own command holds the output against something."""
    if complaint.is_printed:
        return "wrong-output"
    if complaint.accepts_invalid:
        return "accepts-invalid"
    if complaint.warning is not None:
        return "warning"
    match complaint.symptom:
        case "crash" if complaint.failure and complaint.failure.kind == "unreachable":
            return "assertion"
        case "crash" | "assertion" | "error" | "hang":
            return complaint.symptom
        case "wrong-result" | "missed-optimisation" if is_checked and not can_run:
            return "any"
        case "wrong-result" | "none" if complaint.is_vague:
            return "any"
        case "wrong-result" if not can_run and "Sanitizer" in (complaint.signature or ""):  # of LLVM itself
            return "crash"
        case "wrong-result":
            return "wrong-result" if can_run else "wrong-code"
        case "missed-optimisation" if not complaint.timed:
            return "worse-code"
    return None


def symptom_of(complaint: Complaint, kind: SymptomKind, passages: Sequence[Passage]) -> dict[str, Any]:
    failure, prose = complaint.failure, [passage for passage in passages if passage.kind == "prose"]
    # A signal's name says nothing, and these two start what is only a stand-in for a message that was not quoted.
    message = failure.text if failure and failure.kind != "crash" and not re.match("at |Broken ", failure.text) else ""
    message = re.sub(r"^loc\(.*\)\): |^loc\(.*?\): ", "", message)  # MLIR's place in the source
    dies = kind in ("assertion", "crash", "hang")
    symptom: dict[str, Any] = {
        "kind": kind,
        "message": "" if kind == "wrong-code" else message,
        "in_pass": failure and failure.pass_name,
        "invalid_input": dies and bool((failure and failure.source_error) or first_match(_INVALID, prose)),
        "program_fails": kind == "wrong-result" and complaint.at_run_time,
    }
    if kind == "worse-code" and (listing := find_listing(passages)):
        symptom |= {"message": " ".join(listing.opcodes), "excess": listing.excess}
    return {name: value for name, value in symptom.items() if value}


def rules_of(complaint: Complaint) -> dict[str, Any]:
    if complaint.pattern and complaint.accepts_invalid:
        warns = [complaint.pattern]
        return {"bad_when": {"exit_codes": [0], "unless": warns}, "good_when": {"output": warns}}
    if complaint.pattern:
        patterns = {"bad_when": complaint.pattern, "good_when": complaint.right_pattern}
        return {name: {"output": [pattern]} for name, pattern in patterns.items() if pattern}
    if complaint.symptom == "hang":
        return {"bad_when": {"timed_out": True}}
    return {"bad_when": {"exit_codes": [0]}} if complaint.accepts_invalid else {}


def expected_output(wrong: Attempt, right: Attempt) -> dict[str, Any] | None:
    """A rule from the first line that only the run which works has printed."""
    printed = wrong.run_output.split("\n")
    line = next((line for line in right.run_output.split("\n") if line not in printed), "").strip()
    if not line or wrong.failed:
        return None
    end = r"\s*$" if len(line) <= 500 else ""
    return {"exit_codes": [0], "output": [rf"^\s*{literal(line[:500])}{end}"]}
