"""LLVM's ways of failing, read from what a step printed."""

import re
import signal
from dataclasses import replace
from functools import lru_cache

from app.criteria.failure import Failure, FailureKind
from app.model.patterns import per_line
from app.model.run import Step

DRIVER_ERROR = r"^(?:\S*/)?(?:clang|flang)[\w+.-]*: error: "

_ASSERTION = r"(?:([\w.+-]+):\d+: .*)?Assertion [`'](.*)['`] failed"
_UNREACHABLE = r"UNREACHABLE executed(?: at (?:\S*/)?([^/:\s]+):\d+)?"
_FATAL = r"(?:LLVM ERROR|error in backend): (.*)"
CRASH = r"^Stack dump:|PLEASE submit a bug report|command failed due to signal"
_PASS = r"""Running pass ['"]([^'"<]+)"""
_FRAME = r"^ *#?\d+ +(?:\S+ +)?0x[0-9a-f]+ +(\S.*)"
_DIAGNOSTICS: tuple[tuple[FailureKind, str], ...] = (
    ("ptxas", r"^ptxas.*?(?:error|fatal) *: (.*)"),
    ("nvlink", r"^nvlink.*?(?:error|fatal) *: (.*)"),
    ("linker", r"((?:undefined reference to|multiple definition of|undefined symbol:|duplicate symbol:) [^;]*)"),
    ("linker", r"((?:cannot find|unable to find library) -l[^\s:]+)"),
    ("verifier", r"\*\*\* (Bad machine code: .*) \*\*\*"),
    ("diagnostic", r"(?i)(?:^|[\s:])error *: +(.*)"),
)
# The revision is too old or too new for the input, or ignores it. Some of these are only warnings, and exit 0.
_REJECTED = "|".join(
    (
        r"\.(?:ll|mir):\d+:\d+: error: [^\s:]+(?: .*|$)",  # FileCheck's errors start with "PREFIX:" instead
        r"^(?:opt|llc|lli|llvm-as)\b.*<stdin>:\d+:\d+: error: .*",
        r"(?i:unknown (?:command line )?(?:argument|option|flag)).*",
        r"(?i:un(?:supported|recognized) (?:command.line )?option).*",
        r"for the \S+ option: .*",
        r"unknown (?:\w+ )?pass(?: name)? '.*",
        r"syntax for the new pass manager is not supported",
        r"invalid value '.*' in '-.*",
        r"(?:unknown target (?:CPU|triple)|unsupported \w+ gpu architecture|invalid target ID).*",
        r"(?:unable to get target for|No available targets are compatible).*",
        r"(?:Unknown attribute kind|Invalid record|ptr type is only supported|input module is broken).*",
        r"custom op '.*' is unknown|Dialect `.*' not found.*|\b(?:unregistered|non-registered) (?:dialect|op).*",
        r"\.mlir:\d+:\d+: error: (?:custom op '[^']*' )?(?:expected|unknown|invalid kind of|dialect) .*",
        r"does not refer to a registered pass.*",
        r"'linker' input unused",
        r"is not a recognized processor for this target",
        r"argument unused during compilation: '--offload-arch.*",
    )
)
_MISSING = (
    r"\S+: (?:command not found|No such file or directory|Permission denied)"
    r"|error while loading shared .*|cannot execute: .*"
)
ABSENT = (
    r"(?i)^.*(?:no such file|file not found|no input files|permission denied|read-only file system|does not exist"
    r"|resolve host|name resolution|network is unreachable|cannot find -l|unable to find library|no rule to make"
    r"|no makefile found).*"
)
# A mere signal may be the compiler's doing, and an unoptimised program needs more stack and memory.
_UNDEFINED = (
    r"^\S+:\d+:\d+: runtime error: .*|^SUMMARY: MemorySanitizer: use-of.*"
    r"|^SUMMARY: AddressSanitizer: (?:\S+-buffer-\w+flow|\S*use-after-\S+|double-free|bad-free|\S+-overlap).*"
)
_FAILING_WORDS = r"(?i)^.*\b(?:fail|mismatch|wrong|incorrect|expected|error).*"
_ECHO = re.compile(r"(?m)^.*\n(?=[ \t|~]*\^[ ~]*$)")  # the line of input that a diagnostic points at
_REMARK = re.compile(r"\b(?:warning|note|remark): |^ *\d* \| |^\d+ warnings? generated")
NO_GPU = (
    r"(?i)^.*(?:CUDA_ERROR_NO_(?:DEVICE|BINARY_FOR_GPU)|no CUDA-capable device|no kernel image is available"
    r"|No images found compatible with the installed hardware|hipErrorNo(?:Device|BinaryForGpu)).*"
)
# The driver's words, which stay the same while the OpenMP runtime's change. It aborts alike for all of them.
_GPU_FAULT = (
    r"unspecified launch failure|an illegal (?:memory access|instruction) was encountered|misaligned address"
    r"|device-side assert triggered|too many resources requested for launch|named symbol not found"
    r"|device kernel image is invalid|Memory access fault by GPU"
)

# Lines that a verdict is read from, which must survive when long output is cut.
TELLING_LINES = (
    *(_ASSERTION, _UNREACHABLE, _FATAL, CRASH, _PASS, _FRAME, _REJECTED, _MISSING, _FAILING_WORDS, NO_GPU),
    *(_GPU_FAULT, ABSENT, _UNDEFINED, *(pattern for _, pattern in _DIAGNOSTICS)),
)

# The likeliest to name the failure come first.
KEY_LINES = (_ASSERTION, _UNREACHABLE, _FATAL, *(pattern for _, pattern in _DIAGNOSTICS), CRASH, _GPU_FAULT)

_CRASH_SIGNALS = {signal.SIGILL, signal.SIGTRAP, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGSEGV}
_PLUMBING_FRAMES = re.compile(
    r"llvm::sys::|SignalHandler|CrashRecovery|PrintStackTrace|LLVMErrorHandler|Pass(Manager|Model|Adaptor)"
    r"|^(__|_nl_|std::|pthread_kill|(_start|raise|abort|gsignal|call_init|main)$)"
    r"|llvm::(report_fatal_error|llvm_unreachable|isa|cast|dyn_cast|Cast|simplify_type|function_ref)"
)
_IN_LIBC = re.compile(r"\blib(?:c|pthread|stdc\+\+)[.-]")
_TOP_FRAMES = 8  # an unoptimized build shows the small functions that a release has inlined


@lru_cache(maxsize=4096)
def read_failure(step: Step) -> Failure | None:
    """How the step failed. A crash counts even where a pipe hid its exit code."""
    output = step.output
    if step.timed_out:
        return Failure("timeout", "time-out", step.name, source_error=_source_error(output))
    if step.limit:
        return Failure("limit", f"stopped at the sandbox's limit on {step.limit}", step.name)
    if step.missing:
        return Failure("missing", f"the toolchain has no program {step.missing}", step.name)
    if abort := _abort(step):
        return _with_its_place(Failure(abort[0], abort[1][:500], step.name, abort[2]), output)
    if step.exit_code == 0:
        return None
    if step.ran_out_of_time:
        return Failure("timeout", "time-out", step.name)
    cannot_start = step.exit_code in (126, 127) or per_line(r"^Exit Code: 127$").search(output)  # the last is lit's
    if cannot_start and (missing := per_line(_MISSING).search(output)):
        return Failure("missing", missing[0][:500], step.name, is_absence=True, hidden=step.hidden)
    if step.exit_code == 127:
        return Failure("missing", "exit code 127, as for a program or library that is not there", step.name)
    return replace(_error(step), hidden=step.hidden)


def _error(step: Step) -> Failure:
    output = step.output
    for kind, pattern in _DIAGNOSTICS:
        if found := per_line(pattern).search(output):
            line = output[output.rfind("\n", 0, found.end()) + 1 : found.end()]
            if rejected := rejection(line):
                return Failure("rejected", rejected, step.name)
            failure = Failure(kind, found[1].strip()[:500], step.name, source_error=_source_error(output))
            by_driver = bool(per_line(DRIVER_ERROR).search(output))
            return replace(failure, by_driver=by_driver, is_absence=bool(per_line(ABSENT).search(line)))
    if rejected := rejection(output):
        return Failure("rejected", rejected, step.name)
    # The compiler's warnings come and go.
    lines = "\n".join(line for line in output.split("\n") if not _REMARK.search(line))
    absent = per_line(ABSENT).search(lines)
    telling = absent or per_line(_FAILING_WORDS).search(lines)
    said = (telling[0] if telling else lines.rstrip().rpartition("\n")[2]).strip()
    text = f"exit code {step.exit_code}: {said[:500]}" if said else f"exit code {step.exit_code}"
    return Failure("exit", text, step.name, exit_code=step.exit_code, is_absence=bool(absent))


@lru_cache(maxsize=4096)
def rejection(output: str) -> str | None:
    found = per_line(_REJECTED).search(output)
    return re.sub(r"^.*: error: ", "", found[0])[:500] if found else None


def undefined_behaviour(output: str) -> str | None:
    """What a sanitizer found in the program."""
    found = per_line(_UNDEFINED).search(output)
    return re.sub(r"^SUMMARY: |/culprit/work/", "", found[0]).strip()[:300] if found else None


def _abort(step: Step) -> tuple[FailureKind, str, str] | None:
    output = _ECHO.sub("", step.output)
    if found := per_line(_ASSERTION).search(output):
        return "assertion", found[2], found[1] or ""
    if found := per_line(_UNREACHABLE).search(output):
        message = output[: found.start()].rstrip().rpartition("\n")[2].strip()
        return "unreachable", message or f"at {found[1]}", found[1] or ""
    if found := per_line(_FATAL).search(output):
        if machine_code := per_line(dict(_DIAGNOSTICS)["verifier"]).search(output):
            return "verifier", machine_code[1], ""
        if found[1].startswith("Broken "):  # the verifier's own words stand above the IR that it quotes
            above = output[: output.rfind("\n", 0, found.start()) + 1]
            complaints = per_line(r"^[A-Za-z][^=%@]*$").findall(above)
            return "verifier", [found[1], *(line for line in complaints if not line.startswith("in function"))][-1], ""
        return "fatal", found[1].strip(), ""
    if step.name == "run" and step.exit_code and (found := per_line(_GPU_FAULT).search(output)):
        return "gpu", found[0], ""
    number = step.exit_code - 128
    if number in _CRASH_SIGNALS:
        return "crash", signal.Signals(number).name, ""
    return ("crash", "", "") if per_line(CRASH).search(output) else None


def _source_error(output: str) -> str:
    found = per_line(r"^[^\s:]+:\d+:\d+: (?:fatal )?error: (.*)").search(output)
    return found[1].strip()[:500] if found else ""


def _with_its_place(abort: Failure, output: str) -> Failure:
    passes = per_line(_PASS).findall(output)
    pass_name = passes[-1].strip()[:200] if passes else ""
    # A verifier's complaint names the verifier, and some versions name only the pass manager or its whole pipeline.
    if abort.kind == "verifier" or re.search(r"^\w[\w-]*\(|Pass Manager", pass_name):
        pass_name = ""
    stack = [
        _function_in(frame[:2000]) for frame in per_line(_FRAME).findall(output)[:60] if not _IN_LIBC.search(frame)
    ]
    stack = [name for name in stack if not _PLUMBING_FRAMES.search(name)]
    frames = tuple(dict.fromkeys(filter(None, stack)))[:_TOP_FRAMES]
    return replace(
        abort,
        pass_name=pass_name,
        frames=frames,
        is_innermost_named=all(stack[:1]),
        in_llvm=bool(per_line(CRASH).search(output)),
        source_error=_source_error(output),
        by_driver=bool(per_line(DRIVER_ERROR).search(output)),
    )


def _function_in(frame: str) -> str:
    """Empty where the address has no symbol, or one of data, as after a wild jump."""
    name, removed = re.sub(r"\(anonymous namespace\)::|decltype\(auto\)", "", frame), 1
    while removed:
        name, removed = re.subn(r"<[^<>]*>", "", name)
    symbol = re.split(r" \(?[\w.+-]*/| \S+:\d+| \+ ", f" {name}")[0]
    is_data = re.search(r"\)(?: const)?::\w+$", symbol) or ("(" not in symbol and re.search(r"::| for ", symbol))
    words = symbol.partition("(")[0].split()
    return words[-1] if words and not is_data else ""
