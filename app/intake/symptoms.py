"""What goes wrong, by the output that a report quotes and else by its words."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise, product
from typing import NamedTuple

from app.criteria.failure import Failure
from app.criteria.reading import read_failure
from app.intake.cleaning import PROGRAM
from app.intake.commands import Attempt
from app.intake.linters import Check, read_check
from app.intake.model import Category
from app.intake.passages import Passage, first_match
from app.intake.printouts import find_listing, heads_the_expected, introduces_other_compiler
from app.intake.sources import Source
from app.model.patterns import per_line
from app.model.run import Step

_ABORTS: dict[str, Category] = {
    "assertion": "assertion",
    "unreachable": "crash",
    "fatal": "crash",
    "verifier": "crash",
    "crash": "crash",
}
_ERRORS = ("diagnostic", "linker", "ptxas", "nvlink", "rejected")
_PROGRAM_CRASHES = (
    r"\b(run.?time|(compiled|generated|resulting|produced) (ap+lication|program|binary|executable|code)"
    r"|(program|binary|executable|application|kernel)) (\w+ )?(crash|segfault|seg fault|segmentation|abort|trap"
    r"|fail\w*($|[^\w ]| [^t]| t[^o]))"
    r"|(crash|segfault|fault|abort|fail)\w* ((at|during) (run.?time|execution)|when (run|execut)"
    r"|in the (compiled|generated))"
)
_ACCEPTS_INVALID = (
    r"accepts?.(\w+ )?(ill|invalid)|this is (invalid|ill-formed)"
    r"|(wrongly|incorrectly|silently) accept|accepted (wrongly|incorrectly)|should (be rejected|not compile)"
    r"|(fails? to|not|n't|longer) (diagnose|reject)"
)
_TOOL_IN_PROSE = (
    r"(?i)(?:^|[^\w.-])(clang(?:\+\+|-cl|-format|-tidy|d)?|flang(?:-new)?|llc|lldb?|mlir-opt|hipcc|(?-i:opt))"
    r"(?:$|[^\w+/=-]|-?\d|-trunk)"
)
# The first that matches wins.
_WORDS: dict[Category, str] = {
    "hang": r"\bhang(s|ing)?\b|\bhung\b|(infinite|endless)(ly)? (\w+ )?loop"
    r"|never (finish|terminat|complet|end)"
    r"|(not|n't) (terminate|finish)|forever|\bstuck\b|indefinitely|\btimes? ?out\b"
    r"|(unlimited|unbounded) (recursion|memory)|all (of )?the memory",
    "wrong-result": r"mis-?comp[ia]|run.?time error|wrong.?(code|result|value|output|answer)"
    r"|(incorrect|invalid|different|unexpected|bad|wrong) (\w+ )?"
    r"(result|output|value|codegen|code gen|behavio|fold|transf)"
    r"|(results?|output|values?) (\w+ ){0,4}(is|are) (incorrect|wrong)|correct results"
    f"|{_ACCEPTS_INVALID}|{_PROGRAM_CRASHES}",
    "missed-optimisation": r"missed.?(\w+ )?(opt|vector|fold)|(not|n't|longer|fail\w* to) (be )?(\w+ )?"
    r"(optimi[sz]|vectori|fold|inline|eliminat|unroll)|suboptimal"
    r"|(worse|poor|inefficient) (code|assembly)|code.?(size|gen) regression"
    r"|(larger|bigger|longer) code|(more|increase\w*) (\w+ ){0,3}instructions|cannot optimi[sz]e"
    r"|(redundant|unnecessary|extra) (\w+ )?(instr|load|store|mov|cop|spill|branch)|dead code elimination",
    "slow": r"\bslow|compil\w+.time (regression|increase|explo|blow)|perf\w* (regression|drop|degrad)"
    r"|takes? \w+ (min|hour)"
    r"|(exponential|quadratic|excessive|long) (\w+ )?(time|memory)|\dx (longer|more)",
    "assertion": r"\bassertion\b|\basserts\b",
    "crash": r"\bcrash|(?-i:\bICE\b)|segfault|segmentation fault|SIGSEGV|internal compiler error|stack overflow"
    r"|unreachable executed|cannot select|LLVM ERROR",
    "error": r"\breject|(fail\w* to|not|n't|longer|cannot|unable to) (be )?(compil|link|build|pars)"
    r"|fails? to compile|(compil\w+|link\w*|build) fail|undefined (symbol|reference)|(spurious|bogus|false.positive) ",
}
_VAGUELY_WRONG = r"(?i)\b(wrong|incorrect|broken|breaks|regress|fail|no longer|used to|illegal|bug\b|errors?\b)"
_REQUEST = (
    r"(?i)feature request|\bRFC\b|proposal|\bquestion\b|^\W*(\[.*\] *)?(add|implement|support|document|how|consider) "
)
_RUNTIME_FAULT = (
    r"(?i)(OFFLOAD ERROR|(lib)?omptarget (fatal )?error|\"?PluginInterface\"? error|CUDA error|Memory access fault"
    r"|fatal Fortran runtime error|ERROR: \w+Sanitizer).*"
)
_ALIVE2 = (
    r"ERROR: (Value mismatch|Target is more poisonous|Source is more defined|Mismatch in memory|Target's return).*"
)
_COMPILE_TIME = (
    r"(?i)(compil\w+|build|link).time|to (compile|build|link)|(compil\w+|build|pass) (\w+ )?(takes|slow)|slow compil"
)
_SIGNAL = (
    r"Program terminated with signal:? \w+|Segmentation fault|Illegal instruction|Floating point exception|Bus error"
)
_MISCOMPILE = r"(?i)mis-?comp|wrong.?(code|result|value|output)|codegen"
_ERROR_IN_QUOTES = r"""["`]error: ([^"`]{12,300})["`]"""
_WARNING = r"warning: .*|error: .*\[-Werror,.*"
_WARNING_FLAG = (
    r"(?:^|[^\w-])-?W(?:no-|error=)?([a-z][a-z0-9+]*(?:-[a-z0-9+]+)+|uninitialized|shadow|conversion|format|switch)"
)
_DOES_NOT_WARN = (
    r"(?i)(not|n't|longer|fails? to) (warn|diagnos|emit|trigger)|false.negative|(missing|no) (warning|diagnostic)"
)
_SHOULD_NOT_WARN = (
    r"(?i)false.positive|spurious|bogus|(should|expect|ought)\w*( not| no|n't)( \w+){0,2} (warn|diagnos|emit|trigger)"
)
_WRAPPED_ASSERTION = re.compile(r"Assertion\s[`'](?:(?!['`]\s+failed)[\s\S]){1,600}['`]\s+failed")
_KEY = r"Assertion [`'].*['`] failed\.?|Assertion failed: .*|(LLVM ERROR|error in backend): .*|Bad machine code: [^*]*"
_VOLATILE = re.compile(r"(?: in)? ['\"(]?(?:[A-Z]:)?[/\\][\w.+/\\-]+|\b0x[0-9a-f]+|\bt\d+\b|\S*-[0-9a-f]{6}\b|\(aka .*")


class Complaint(NamedTuple):
    symptom: Category
    origin: str = ""
    signature: str | None = None
    pattern: str | None = None
    """For `bad_when`: the part of the signature that every failing revision prints. Or a missing warning."""
    at_run_time: bool = False
    """The compiled program crashes."""
    accepts_invalid: bool = False
    timed: bool = False
    failure: Failure | None = None
    """As quoted."""
    warning: str | None = None
    """The flag of the warning that it is about, without -W."""
    is_vague: bool = False
    is_printed: bool = False
    """The fault is a line of the tool's output, and no failure."""
    right_pattern: str | None = None
    """For `good_when`."""


def read_symptom(passages: Sequence[Passage], attempt: Attempt | None, besides: Category | None = None) -> Complaint:
    """`besides` is a category whose words are passed over, to find its rival."""
    quoted = [passage for passage in passages if passage.kind == "output"]
    prose = [passage for passage in passages if passage.kind == "prose"]
    worded = _by_words(prose, besides)
    foreign = [after for before, after in pairwise(passages) if introduces_other_compiler(before)]
    wished = [after for before, after in pairwise(passages) if after.kind == "output" and heads_the_expected(before)]
    program_output = attempt.run_output if attempt else ""
    failures = [
        (failure, passage)
        for passage in (quoted + prose)[:200]
        if passage.text != program_output and passage not in (*foreign, *wished) and (failure := _failure(passage))
    ]
    for said_in, kind in product(("output", "prose"), _ABORTS):  # a sentence only paraphrases
        for failure, passage in failures:
            own_assertion = kind == "assertion" and worded.at_run_time and "Stack dump" not in passage.text
            if (passage.kind, failure.kind) == (said_in, kind) and not own_assertion:
                return _from_failure(_ABORTS[kind], failure, passage)
    quotes_an_error = any(failure.kind in _ERRORS and passage.kind == "output" for failure, passage in failures)
    if not quotes_an_error and (missed := first_match(r"error: .*", wished)):
        return Complaint("wrong-result", missed[1], accepts_invalid=True)
    if fault := first_match(_RUNTIME_FAULT, quoted):
        return Complaint("wrong-result", fault[1], fault[0], at_run_time=True)
    if refuted := first_match(_ALIVE2, quoted):
        return Complaint("wrong-result", refuted[1], refuted[0])
    if worded.symptom not in ("crash", "assertion", "hang", "slow") and (check := read_check(passages)):
        return _about_a_check(check, prose)
    # Errors count for more than a warning, unless the command turns that very warning on.
    flag = first_match(r"warning: .*\[(-W[\w+-]+)\]$", quoted, 1)
    is_asked_for = attempt and flag and flag[0] in attempt.text.split()
    errors = [] if is_asked_for else [failure for failure, passage in failures if passage.kind == "output"]
    may_warn = worded.origin != "the title" or worded.symptom in ("error", "wrong-result")
    if may_warn and (warned := _about_a_warning(quoted, prose, errors)):
        return warned
    signal = first_match(_SIGNAL, quoted)
    if attempt and attempt.run and not attempt.output and worded.symptom in ("crash", "assertion", "none"):
        worded = Complaint("wrong-result", attempt.origin, at_run_time=True)
    is_loosely_wrong = worded.symptom == "wrong-result" and worded.origin == "the title" and not worded.accepts_invalid
    is_loosely_wrong = is_loosely_wrong and not first_match(_MISCOMPILE, prose[:1])
    if worded.origin != "the title" or worded.symptom in ("crash", "assertion", "error") or is_loosely_wrong:
        for failure, passage in failures:
            if failure.kind in _ERRORS and passage.kind == "output" and not signal and not worded.at_run_time:
                return _from_failure("error", failure, passage)
    if (worded.symptom == "error" or worded.is_vague) and (told := first_match(_ERROR_IN_QUOTES, prose, 1)):
        return Complaint("error", told[1], told[0], failure=Failure("diagnostic", told[0]))
    if (worded.symptom == "none" or worded.is_vague) and find_listing(passages):
        return Complaint("missed-optimisation", "the quoted assembly")
    if signal and worded.symptom in ("crash", "wrong-result", "none"):
        symptom: Category = "wrong-result" if worded.symptom == "wrong-result" else "crash"
        return Complaint(symptom, signal[1], signal[0], at_run_time=symptom == "wrong-result")
    return worded


def _about_a_check(check: Check, prose: Sequence[Passage]) -> Complaint:
    tag = rf"[\[,]{literal(check.name)}[\],]"
    if missed := first_match(_DOES_NOT_WARN, prose[:1]):
        return Complaint("wrong-result", missed[1], pattern=tag, warning="", accepts_invalid=True)
    if fix := first_match(r"(?i)fix|suggest|replace", prose[:1]):  # the warning is right, and only its advice wrong
        return Complaint("wrong-result", fix[1], is_vague=True)
    return Complaint("error", "the check's name", pattern=tag, warning="")


def _about_a_warning(
    quoted: Sequence[Passage], prose: Sequence[Passage], failures: Sequence[Failure]
) -> Complaint | None:
    if any("[-Werror" not in failure.text for failure in failures if failure.kind in _ERRORS):
        return None
    line = first_match(_WARNING, quoted) or first_match(_WARNING, prose)
    named = first_match(_WARNING_FLAG, prose, 1)
    said = first_match(r"(?i)\bwarn|false.(positive|negative)|diagnos|-Werror", prose)
    if not (said and (line or named)) or first_match(_PROGRAM_CRASHES, prose):
        return None
    flag = re.search(r"-W([\w+-]+)\]$", line[0]) if line else None
    warning, origin = flag[1] if flag else named and named[0], (line or said)[1]
    tag = warning and rf"[\[,]-W{literal(warning)}\]"
    is_missing = first_match(_DOES_NOT_WARN, prose[:1]) or not first_match(_SHOULD_NOT_WARN, prose)
    if not line and is_missing and first_match(_DOES_NOT_WARN, prose):
        return Complaint("wrong-result", origin, pattern=tag, warning=warning, accepts_invalid=True)
    text = re.sub(r"^\w+: | \[-W\S*\]$", "", line[0]) if line else ""
    pattern = tag or literal(max(_VOLATILE.split(text), key=len).strip())
    return Complaint("error", origin, text or None, pattern, warning=warning or "")


def _by_words(prose: Sequence[Passage], besides: Category | None) -> Complaint:
    """The title first, since the text may also tell of what does not happen."""
    titles = [passage for passage in prose if passage.place == "the title"]
    if first_match(_REQUEST, titles):
        return Complaint("none")
    crashes = first_match(f"(?i){_PROGRAM_CRASHES}", prose)
    # An assertion's own words, such as "Bad value", tell nothing of the symptom.
    unquoted = [replace(title, text=re.sub(r'"[^"]*"|`[^`]*`', "", title.text)) for title in titles]
    for passages in (unquoted, prose):
        for symptom, pattern in _WORDS.items():
            if symptom != besides and (found := first_match(f"(?i){pattern}", passages)):
                if crashes and symptom in ("crash", "wrong-result"):
                    return Complaint("wrong-result", crashes[1], at_run_time=True)
                if symptom == "slow" and not first_match(_COMPILE_TIME, prose):  # then it is the program that is slow
                    return Complaint("missed-optimisation", found[1], timed=True)
                return Complaint(
                    symptom,
                    found[1],
                    timed=symptom == "slow",
                    accepts_invalid=bool(re.match(_ACCEPTS_INVALID, found[0].lower())),
                )
        if passages is unquoted and besides != "error" and (found := first_match(r"(?i)\berrors?\b", unquoted)):
            return Complaint("error", found[1])
    vague = first_match(_VAGUELY_WRONG, prose)
    is_vague = not first_match(r"(?i)\b(wrong|incorrect)", titles)
    return Complaint("wrong-result", vague[1], is_vague=is_vague) if vague else Complaint("none", is_vague=True)


def _failure(passage: Passage) -> Failure | None:
    if found := per_line(r"Assertion failed: \(?(.*?)(?:\), function |, file |$)").search(passage.text):
        return Failure("assertion", found[1][:500])  # as macOS and Windows word it
    # People often quote only the middle of a stack dump.
    dump = "Stack dump:\n" if per_line(r"^\s*\d+\.\s+Running pass").search(passage.text) else ""
    text = _WRAPPED_ASSERTION.sub(lambda wrapped: wrapped[0].replace("\n", " "), passage.text[:200_000])
    if passage.kind == "prose":  # what stands around a message there is no part of it
        text = re.sub(r"(LLVM ERROR: [^`\n]*)`.*", r"\1", text)
        text = text[max(text.find("UNREACHABLE executed"), 0) :] if "Assertion" not in text else text
    return read_failure(Step(name="command", exit_code=1, output=f"{text}\n{dump}"))


def _from_failure(symptom: Category, failure: Failure, passage: Passage) -> Complaint:
    text = re.sub(r"^loc\(.*?\): ", "", failure.text)  # MLIR's place in the source
    wanted = text or failure.pass_name
    offset = passage.text.find(wanted) if failure.text else passage.text.rfind(wanted)
    if not wanted or offset < 0:
        key = per_line(r"UNREACHABLE executed").search(passage.text)
        return Complaint(symptom, passage.origin(), key[0] if key else None, failure=failure)
    line = passage.text[passage.text.rfind("\n", 0, offset) + 1 :].partition("\n")[0]
    key = per_line(_KEY if failure.text else r"""Running pass ['"][^'"]*['"]""").search(line)
    signature = (key[0] if key else wanted).strip()[:600]
    stable = max(_VOLATILE.split(text), key=len).strip()
    # A crash is left to be learned: a release may crash where a build with assertions stops earlier.
    only_errors = "error: .*" if failure.kind == "diagnostic" and "error: " in line else ""  # not when once a warning
    patterns = {"assertion": f"Assertion .*{literal(stable)}", "error": only_errors + literal(stable)}
    return Complaint(
        symptom, passage.origin(offset), signature, patterns.get(symptom) if len(stable) > 5 else None, failure=failure
    )


def literal(text: str) -> str:
    """A pattern for the text. re.escape would bury it in backslashes."""
    return re.sub(r"[\\.^$*+?{}\[\]|()]", r"\\\g<0>", text)


def read_tool(passages: Sequence[Passage], sources: Sequence[Source]) -> tuple[str | None, str]:
    """For a report without a command: the tool that speaks in its output, that it names, or that takes its source."""
    for kind, pattern in (
        ("output", rf"(?:^|/)({PROGRAM})(?:-\d+)?(?:: | version|\+0x|$)"),
        ("prose", _TOOL_IN_PROSE),
    ):
        if found := first_match(pattern, (passage for passage in passages if passage.kind == kind), 1):
            return found[0].lower(), found[1]
    usual = {"c": "clang", "f90": "flang", "mlir": "mlir-opt", "mir": "llc"}
    return next(((usual[s.family], f"the source, {s.origin}") for s in sources if s.family in usual), (None, ""))
