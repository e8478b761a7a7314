"""Finds the commands in a report, and chooses those that show the failure."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from app.intake.cleaning import INPUT, Invocation, invocations, is_tool_command
from app.intake.passages import Passage
from app.intake.tone import claim_in
from app.model.patterns import per_line
from app.model.reproducers.crash_script import CrashScript

# How far each kind of command is to be trusted. cc1's flags change from version to version, so it comes last.
_CRASH_SCRIPT, _TYPED, _IN_SENTENCE, _PROGRAM_ARGUMENTS, _FRONT_END, GUESSED = range(6, 0, -1)
_ROOM = 150_000  # characters of commands; each counts as 1,500 at least
_MOST_STEPS = 10
_LONGEST = 30_000
_LIT = {"%clang_cc1": "clang -cc1", "%clangxx": "clang++", "%flang_fc1": "flang -fc1", "%t": "tmp", "%S": "."}
_INLINE = re.compile(r"`([^`\n]{4,2000})`|\"([^\"\n]{4,2000})\"|: ([^:\n]{4,2000})$", re.MULTILINE)
_FAILED = r"(?i)error|fault|abort|assert|stack dump|exception|killed|illegal|\^C"
_CHECKERS = ("cat", "cmp", "diff", "grep", "head", "nm", "objdump", "ptxas", "readelf", "size", "tail", "test", "wc")


@dataclass
class Attempt:
    """Commands that belong together, such as a compile, a link and the program's start."""

    steps: list[Invocation]
    origin: str
    trust: int
    lead_in: str = ""
    """What the reporter says just before."""
    output: str = ""
    run: str | None = None
    run_output: str = ""
    source: Passage | None = None
    """The source whose comments hold the commands."""
    left_out: list[str] = field(default_factory=list)
    """Later steps that need programs which the sandbox lacks."""

    @property
    def text(self) -> str:
        return "\n".join(step.text for step in self.steps)

    @property
    def tool(self) -> str:
        """The last step's, if that complains. A silent one only links or runs what the first got wrong."""
        with_tools = [step for step in self.steps if step.tools]
        return with_tools[-1 if self.output and not self.run else 0].tools[0]

    @property
    def inputs(self) -> list[str]:
        made = {name for step in self.steps for name in _products(step)}
        return list(dict.fromkeys(name for step in self.steps for name in step.inputs if name not in made))

    @property
    def holds_its_input(self) -> bool:
        return self.text.startswith(("echo ", "printf ")) or "<<<" in self.text

    @property
    def crashed_without_input(self) -> bool:
        """By its own stack dump."""
        dumped = per_line(r"Program arguments: +\S+(.*)").search(self.output)
        return bool(dumped and not self.inputs and all(re.match(r"-\S", word) for word in dumped[1].split()))

    @property
    def typed(self) -> bool:
        return self.trust >= _IN_SENTENCE

    @property
    def failed(self) -> bool:
        return bool(per_line(_FAILED).search(f"{self.output}\n{self.run_output}"))


def find_attempts(passages: Sequence[Passage]) -> list[Attempt]:
    attempts: list[Attempt] = []
    lead_in, room = "", _ROOM
    for position, passage in enumerate(passages):
        following = passages[position + 1 : position + 2]
        output = next((later.text for later in following if later.kind != "prose" and not later.name), "")
        lead_in = passage.text[-300:].rpartition("\n")[2] if passage.kind == "prose" else lead_in
        for line, offset, trust in _command_lines(passage):
            if (room := room - min(max(len(line), 1500), _LONGEST)) < 0:
                return attempts
            said = passage.text[:offset][-300:].rpartition("\n")[2] if passage.kind == "prose" else lead_in
            if passage.kind == "prose" and claim_in(said) is None:
                said = passage.text[:offset][-300:].rstrip("`\n ").rpartition("\n")[2]
            calls = invocations(line[:_LONGEST], quoted=not passage.text.startswith("arguments: ", offset))
            for place, call in enumerate(calls[:_MOST_STEPS]):
                found = Attempt([call], passage.origin(offset), trust, said)
                found.source = passage if passage.kind == "source" else None
                follows = any(earlier.tools for earlier in calls[:place])
                _add(attempts, found, output if passage.kind == "command" else "", follows=follows)
    return attempts


def choose(attempts: Sequence[Attempt]) -> tuple[list[Attempt], Attempt | None]:
    """The attempts that may fail, the likeliest first, and one whose program behaves as it should."""
    ran = [attempt for attempt in attempts if attempt.run]
    right = next((attempt for attempt in ran if not attempt.failed and claim_in(attempt.lead_in) == "good"), None)
    right = right or next((attempt for attempt in ran if not attempt.failed), None)
    if right and all(attempt.run_output == right.run_output for attempt in ran):
        right = None

    def rank(attempt: Attempt) -> tuple[object, ...]:
        differs = bool(right and attempt.run and attempt.run_output != right.run_output)
        # Flags in a sentence say less than a whole command from a stack dump.
        trust = attempt.trust if attempt.inputs or attempt.trust != _IN_SENTENCE else 0
        return trust, attempt.failed or differs, claim_in(attempt.lead_in) != "good", "-O0" not in attempt.text

    ranked = sorted(attempts, key=rank, reverse=True)
    right = None if ranked and right is ranked[0] else right
    return [attempt for attempt in ranked if attempt is not right], right


def _command_lines(passage: Passage) -> Iterator[tuple[str, int, int]]:
    text = passage.text
    if passage.kind == "command":
        yield text, 0, _TYPED
    elif passage.kind == "prose":
        for found in _INLINE.finditer(text):
            line = found[found.lastindex or 0].strip("` ").removeprefix("$ ")
            if is_tool_command(line, in_prose=found.lastindex != 1) or re.fullmatch(r"\./[\w.-]+", line):
                yield line, found.start(), _IN_SENTENCE
    elif passage.kind == "source":
        yield from _in_comments(text)
    else:
        yield from _in_crash_script(text)
        for found in per_line(r"Program (arguments: +(.*))").finditer(text):
            front_end = re.search(r" -f?c?c1\b", found[2])
            yield found[2], found.start(1), _FRONT_END if front_end else _PROGRAM_ARGUMENTS


def _in_comments(source: str) -> Iterator[tuple[str, int, int]]:
    line = ""
    for found in per_line(r"^\s*(?://|;+|!|#) *(RUN: *|\$ *|[A-Z][\w ]*: +)?(.*)").finditer(source[:100_000]):
        line += re.sub(r"%(?:clang_cc1|clangxx|flang_fc1|t|S)", lambda name: _LIT[name[0]], found[2]).strip()
        if line.endswith("\\"):
            line = line[:-1].rstrip() + " "
            continue
        is_lit = (found[1] or "").startswith("RUN")
        if is_tool_command(line, in_prose=not is_lit):
            yield line, found.start(), _TYPED
        line = ""


def _in_crash_script(text: str) -> Iterator[tuple[str, int, int]]:
    if script := CrashScript.read(text):
        yield script.commands(script.source)[0], text.find("# Driver args:"), _CRASH_SCRIPT


def _add(attempts: list[Attempt], found: Attempt, output: str, *, follows: bool) -> None:
    """`follows`: a tool stands before it on its line."""
    call = found.steps[0]
    if not call.tools and attempts:
        _add_later_step(attempts[-1], call, output, follows=follows)
    if not call.tools or _asks_for_version(call):
        return
    found.output = output
    needed = set(call.inputs) - {INPUT}
    for earlier in reversed(attempts[:]):
        made = {name for step in earlier.steps for name in _products(step)}
        if earlier.trust == found.trust and (
            needed & made or (follows and earlier is attempts[-1] and not earlier.run)
        ):
            needed -= made
            found.steps[:0] = [step for step in earlier.steps if step not in found.steps][-_MOST_STEPS:]
            found.origin, found.lead_in = earlier.origin, earlier.lead_in
            attempts[:] = [attempt for attempt in attempts if attempt is not earlier or attempt.failed]
    attempts.append(found)


def _add_later_step(attempt: Attempt, call: Invocation, output: str, *, follows: bool) -> None:
    made = {name for step in attempt.steps for name in _products(step)} | {"a.out"}
    program = call.words[0] if call.words else ""
    if program in made:
        call.words[0] = f"./{program}"
    if call.starts_program and not attempt.run:
        attempt.run, attempt.run_output = call.text, output
    elif call.text.startswith("echo $?"):
        if attempt.run and output.strip() != "0":
            attempt.run_output += f"\nexit code {output}"
    elif made & {word.removeprefix("./") for word in call.words[1:]} and program in _CHECKERS and not attempt.run:
        attempt.steps.append(call)
    elif call.words and (follows or made & {word.removeprefix("./") for word in call.words}):
        attempt.left_out.append(call.text)


def _asks_for_version(call: Invocation) -> bool:
    return len(call.words) == 1 or bool({"--version", "-version", "--help"} & set(call.words))


def _products(call: Invocation) -> list[str]:
    suffix = ".o" if "-c" in call.words else ".s" if "-S" in call.words or call.tools == ["llc"] else None
    suffix = {"llvm-as": ".bc", "llvm-dis": ".ll"}.get(
        "".join(call.tools), ".o" if "-filetype=obj" in call.words else suffix
    )
    if "-emit-llvm" in call.words:
        suffix = ".ll" if "-S" in call.words else ".bc"
    return call.outputs or [PurePosixPath(name).stem + suffix for name in call.inputs if suffix]
