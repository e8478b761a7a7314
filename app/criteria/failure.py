"""A failure's signature, which survives irrelevant change, and the one test of whether two are the same."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal

from app.model.wording import generalize

FailureKind = Literal[
    "assertion", "unreachable", "fatal", "verifier", "crash", "gpu", "diagnostic", "linker", "ptxas", "nvlink",
    "rejected", "missing", "timeout", "limit", "exit", "wrong",
]  # fmt: skip
Likeness = Literal["same", "perhaps", "different"]
ASSERTIONS = ("assertion", "unreachable")  # a toolchain without them crashes in their place, if at all
ABORTS = (*ASSERTIONS, "fatal", "verifier", "crash")

_SAME_WORDS = 0.8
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
    """The functions on its stack that have names, the innermost first."""
    is_innermost_named: bool = True
    in_llvm: bool = False
    """LLVM's crash handler spoke, so it is not the compiled program that crashed."""
    source_error: str = ""
    """The first error that the compiler found in the source, whether or not it then crashed."""
    exit_code: int | None = None
    """Where nothing else tells the failure."""
    by_driver: bool = False
    is_absence: bool = False
    """A file, a folder or the network was not there."""
    hidden: str | None = None
    """A path that the step named, and that the sandbox does not show."""
    is_quoted: bool = False
    """By a report, which may wrap or mistype it, and may come from a release that words it otherwise."""

    @property
    def is_compilers(self) -> bool:
        """Not the compiled program's."""
        by_tool = self.in_llvm or self.by_driver or self.kind in ("linker", "ptxas", "nvlink", "rejected")
        return self.step != "run" and (by_tool or bool(self.source_error))

    @property
    def is_clean_error(self) -> bool:
        """The tool refused its input, and ended properly."""
        return self.kind in ("diagnostic", "fatal") and not self.in_llvm

    @property
    def may_be_the_jobs(self) -> bool:
        """A wrong command fails so too. Only a toolchain that gets past it shows that it is LLVM's."""
        if self.is_absence or self.kind in ("rejected", "linker"):
            return True
        if self.step == "run":
            return False
        if self.kind == "exit":  # a silent one is the job's own check, such as grep -q
            return self.text != f"exit code {self.exit_code}"
        return self.kind == "diagnostic" and not self.source_error

    def matches(self, other: "Failure") -> bool:
        return self.likeness(other) != "different"

    def likeness(self, other: "Failure") -> Likeness:
        """Details count only where both sides show them: builds differ in symbols, and versions in what they print."""
        if (self.kind, self.step, self.exit_code) != (other.kind, other.step, other.exit_code):
            return "different"
        is_quoted = self.is_quoted or other.is_quoted
        passes_differ = not self.shares_pass(other)
        if self.kind != "crash":
            # An assertion in a header, such as that of cast<>, is shared by unrelated bugs.
            places_differ = self.file.endswith(".h") and not self._shares_stack(other)
            return (
                "different" if passes_differ or places_differ or _differ(self.text, other.text, is_quoted) else "same"
            )
        if self.in_llvm != other.in_llvm:
            return "different"
        if self.frames and other.frames:  # they outlast the names of passes, and one bad pointer gives any signal
            return "same" if self._shares_stack(other) else "different"
        if passes_differ or _differ(self.text, other.text, is_quoted=False):
            return "different"
        return "perhaps" if self.frames or other.frames else "same"

    def shares_pass(self, other: "Failure") -> bool:
        return not _differ(_plain_pass(self.pass_name), _plain_pass(other.pass_name), self.is_quoted or other.is_quoted)

    def _shares_stack(self, other: "Failure") -> bool:
        """Inlining hides frames, so the top of one stack may lie deeper in the other."""
        ours, theirs = self.frames, other.frames
        if not (ours and theirs):
            return True
        return (ours[0] in theirs or theirs[0] in ours) and len({*ours} & {*theirs}) >= min(2, len(ours), len(theirs))

    def __str__(self) -> str:
        headline = _LABELS.get(self.kind, "{}").format(self.text)
        if self.kind == "crash":
            headline = f"crash ({self.text})" if self.text else "crash"
        if self.kind == "crash" and self.frames:
            headline += f" {'in' if self.is_innermost_named else 'below'} {self.frames[0]}"
        return f"{headline}, in the pass '{self.pass_name}'" if self.pass_name else headline


def _plain_pass(name: str) -> str:
    """SROAPass and sroa are one."""
    return re.sub(r"[\W_]", "", name).lower().removesuffix("pass")


def _differ(one: str, other: str, is_quoted: bool) -> bool:
    if not (one and other):
        return False
    return not _is_quote_of(one, other) if is_quoted else generalize(one) != generalize(other)


def _is_quote_of(one: str, other: str) -> bool:
    """Either may be only a part of the other."""
    nodes = [re.match(r"Cannot select: (?:\S+: \S+ = |intrinsic )([%\w:.]+)", text) for text in (one, other)]
    if nodes[0] and nodes[1]:
        return nodes[0][1] == nodes[1][1]
    fewer, more = sorted(map(_words, (one, other)), key=len)
    shorter, longer = sorted(("".join(words)[:300] for words in (fewer, more)), key=len)
    if (len(shorter) >= 12 and shorter in longer) or (len(fewer) > 3 and {*fewer} <= {*more}):
        return True
    return SequenceMatcher(None, shorter, longer, autojunk=False).ratio() >= _SAME_WORDS


def _words(message: str) -> list[str]:
    return generalize(re.sub(r" \(aka '[^']*'\)", "", message)).lower().split()
