"""LLVM's ways of failing, read from a step's output into signatures that survive irrelevant change."""

import re
import signal
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from app.model.evidence import Step
from app.model.patterns import per_line
from app.model.wording import generalize

FailureKind = Literal[
    "assertion", "unreachable", "fatal", "verifier", "crash", "gpu", "diagnostic", "linker", "ptxas", "nvlink",
    "rejected", "missing", "timeout", "limit", "exit", "wrong",
]  # fmt: skip

ABORTS = ("assertion", "unreachable", "fatal", "verifier", "crash")
DRIVER_ERROR = r"^(?:\S*/)?(?:clang|flang)[\w+.-]*: error: "

_ASSERTION = r"(?:([\w.+-]+):\d+: .*)?Assertion [`'](.*)['`] failed"
_UNREACHABLE = r"UNREACHABLE executed(?: at (?:\S*/)?([^/:\s]+):\d+)?"
_FATAL = r"(?:LLVM ERROR|error in backend): (.*)"
CRASH = r"^Stack dump:|PLEASE submit a bug report|command failed due to signal"
_PASS = r"""Running pass ['"]([^'"<]+)"""
_FRAME = r"^ *#?\d+ +(?:\S+ +)?0x[0-9a-f]+ +([^\s(/].*|\(anonymous.*)"
_DIAGNOSTICS: tuple[tuple[FailureKind, str], ...] = (
    ("ptxas", r"^ptxas.*?(?:error|fatal) *: (.*)"),
    ("nvlink", r"^nvlink.*?(?:error|fatal) *: (.*)"),
    ("linker", r"((?:undefined reference to|multiple definition of|undefined symbol:|duplicate symbol:) [^;]*)"),
    ("verifier", r"\*\*\* (Bad machine code: .*) \*\*\*"),
    ("diagnostic", r"(?i)(?:^|[\s:])error *: +(.*)"),
)
# The revision is too old, or too new, for the input. The last two are only warnings, and exit 0.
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
        r"custom op '.*' is unknown",
        r"is not a recognized processor for this target",
        r"argument unused during compilation: '--offload-arch.*",
    )
)
_MISSING = (
    r"\S+: (?:command not found|No such file or directory|Permission denied)"
    r"|error while loading shared .*|cannot execute: .*"
)
_FAILING_WORDS = r"(?i)^.*\b(?:fail|mismatch|wrong|incorrect|expected|error).*"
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
    *(_GPU_FAULT, *dict(_DIAGNOSTICS).values()),
)

_CRASH_SIGNALS = {signal.SIGILL, signal.SIGTRAP, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGSEGV}
_PLUMBING_FRAMES = re.compile(
    r"llvm::sys::|SignalHandler|CrashRecovery|PrintStackTrace|LLVMErrorHandler|Pass(Manager|Model|Adaptor)"
    r"|^(__|_nl_|std::|pthread_kill|(_start|raise|abort|gsignal|call_init|main)$)"
    r"|llvm::(report_fatal_error|llvm_unreachable|isa|cast|dyn_cast|Cast|simplify_type|function_ref)"
)
_TOP_FRAMES = 8  # an unoptimized build shows the small functions that a release has inlined
_LABELS = {
    "assertion": "assertion `{}`",
    "unreachable": "UNREACHABLE: {}",
    "fatal": "LLVM ERROR: {}",
    "verifier": "verifier error: {}",
    "diagnostic": "error: {}",
    "linker": "link error: {}",
    "ptxas": "ptxas error: {}",
    "nvlink": "nvlink error: {}",
    "gpu": "GPU fault: {}",
    "rejected": "input rejected: {}",
}


@dataclass(frozen=True)
class Failure:
    kind: FailureKind
    text: str
    step: str = "command"
    file: str = ""
    pass_name: str = ""
    frames: tuple[str, ...] = ()
    in_llvm: bool = False
    """LLVM's crash handler spoke, so it is not the compiled program that crashed."""
    source_error: str = ""
    """The first error that the compiler found in the source, whether or not it then crashed."""
    exit_code: int | None = None
    """Where nothing else tells the failure."""
    by_driver: bool = False

    @property
    def is_compilers(self) -> bool:
        """Not the compiled program's."""
        by_tool = self.in_llvm or self.by_driver or self.kind in ("linker", "ptxas", "nvlink", "rejected")
        return self.step != "run" and (by_tool or bool(self.source_error))

    @property
    def is_clean_error(self) -> bool:
        """The tool refused its input, and ended properly."""
        return self.kind in ("diagnostic", "fatal") and not self.in_llvm

    def matches(self, other: "Failure") -> bool:
        """Details count only where both sides show them: builds differ in symbols, and versions in what they print."""
        if (self.kind, self.step, self.exit_code) != (other.kind, other.step, other.exit_code):
            return False
        if _differ(self.pass_name, other.pass_name):
            return False
        if self.kind == "crash":
            return self.in_llvm == other.in_llvm and self._same_place(other) and not _differ(self.text, other.text)
        # An assertion in a header, such as that of cast<>, is shared by unrelated bugs.
        shared = self.file.endswith(".h")
        return generalize(self.text) == generalize(other.text) and (not shared or self._same_place(other))

    def is_proper_end_of(self, crash: "Failure") -> bool:
        """The crash came after an error in the source, and this is that error alone."""
        same_error = bool(crash.source_error) and generalize(crash.source_error) == generalize(self.source_error)
        return same_error and crash.in_llvm and self.kind == "diagnostic"

    def _same_place(self, other: "Failure") -> bool:
        """Inlining hides frames, so the top of one stack may lie deeper in the other."""
        ours, theirs = self.frames, other.frames
        if not (ours and theirs):
            return True
        return (ours[0] in theirs or theirs[0] in ours) and len({*ours} & {*theirs}) >= min(2, len(ours), len(theirs))

    def __str__(self) -> str:
        if self.kind != "crash":
            headline = _LABELS.get(self.kind, "{}").format(self.text)
        else:
            headline = " ".join(filter(None, ("crash", self.text and f"({self.text})")))
            headline += f" in {' < '.join(self.frames[:2])}" if self.frames else ""
        return headline + (f", in the pass '{self.pass_name}'" if self.pass_name else "")


@lru_cache(maxsize=256)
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
        kind, text, file = abort
        # The pass that a verifier's complaint names is the verifier.
        pass_name = "" if kind == "verifier" else ["", *per_line(_PASS).findall(output)][-1].strip()[:200]
        in_llvm = bool(per_line(CRASH).search(output))
        return Failure(kind, text[:500], step.name, file, pass_name, _frames(output), in_llvm, _source_error(output))
    if step.exit_code == 0:
        return None
    if step.ran_out_of_time:
        return Failure("timeout", "time-out", step.name)
    if step.exit_code in (126, 127) and (missing := per_line(_MISSING).search(output)):
        return Failure("missing", missing[0][:500], step.name)
    if step.exit_code == 127:
        return Failure("missing", "exit code 127, as for a program or library that is not there", step.name)
    for kind, pattern in _DIAGNOSTICS:
        if found := per_line(pattern).search(output):
            if rejected := rejection(_line_at(output, found.end())):
                return Failure("rejected", rejected, step.name)
            text, by_driver = found[1].strip()[:500], bool(per_line(DRIVER_ERROR).search(output))
            return Failure(kind, text, step.name, source_error=_source_error(output), by_driver=by_driver)
    if rejected := rejection(output):
        return Failure("rejected", rejected, step.name)
    text = ": ".join(filter(None, (f"exit code {step.exit_code}", _telling_line(output)[:500])))
    return Failure("exit", text, step.name, exit_code=step.exit_code)


@lru_cache(maxsize=256)
def rejection(output: str) -> str | None:
    found = per_line(_REJECTED).search(output)
    return re.sub(r"^.*: error: ", "", found[0])[:500] if found else None


def _abort(step: Step) -> tuple[FailureKind, str, str] | None:
    output = step.output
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


def _telling_line(output: str) -> str:
    """The first line that speaks of failing, else the last. The compiler's warnings come and go, and are left out."""
    lines = "\n".join(line for line in output.split("\n") if not _REMARK.search(line))
    found = per_line(_FAILING_WORDS).search(lines)
    return (found[0] if found else lines.rstrip().rpartition("\n")[2]).strip()


def _frames(output: str) -> tuple[str, ...]:
    names = (_function_name(frame[:2000]) for frame in per_line(_FRAME).findall(output)[:60])
    return tuple(dict.fromkeys(name for name in names if name and not _PLUMBING_FRAMES.search(name)))[:_TOP_FRAMES]


def _function_name(frame: str) -> str:
    name, removed = re.sub(r"\(anonymous namespace\)::|decltype\(auto\)", "", frame), 1
    while removed:
        name, removed = re.subn(r"<[^<>]*>", "", name)
    words = [word for word in re.split(r"\(| \+ ", name)[0].split() if not re.search(r"/|:\d", word)]
    return words[-1] if words else ""


def _line_at(output: str, offset: int) -> str:
    return output[output.rfind("\n", 0, offset) + 1 : offset]


def _differ(one: str, another: str) -> bool:
    return bool(one and another and one != another)
