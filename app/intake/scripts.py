"""From an attempt to the scripts of a job. Whatever is added or left out gets a note."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from app.intake.checks import has_main
from app.intake.cleaning import INPUT, WRAPPERS, Invocation
from app.intake.commands import Attempt
from app.intake.gpus import name_architecture
from app.intake.sources import Source
from app.model.builds.tools import BACKENDS, NATIVE, TOOLS
from app.model.gpu.offload import Compile, compiles
from app.model.shell import Command, commands_in
from app.model.spec import SymptomKind

_OPTIMIZES = re.compile(r"(?<!\S)-O(?:[1-4sgz]|fast)?(?!\S)")
_OLDER_SPELLINGS = {
    f"-std={dialect}{final}": f"-std={dialect}{draft}"
    for dialect in ("c", "gnu")
    for final, draft in (("23", "2x"), ("++23", "++2b"), ("++26", "++2c"))
}
_IN_THE_COMPILER = ("assertion", "crash", "hang", "error", "warning", "accepts-invalid", "wrong-output")
# Of the front end's flags, those that the driver takes too and that choose what is compiled.
_ESSENTIAL = (
    r"-O.*|-std=.*|-[DW].*|-f(?:openmp|sanitize=|ms-ext|modules$|fast-math|coroutines|syntax-only|blocks|objc-arc).*"
)
_FRONT_END_VALUES = {"-triple": "--target={}", "-x": "-x {}", "-D": "-D{}", "-mllvm": "-mllvm {}"}
_FRONT_END_VALUES |= {flag: f"-Xclang {flag} -Xclang {{}}" for flag in ("-target-cpu", "-target-feature")}


@dataclass
class Scripts:
    command: str
    run: str | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def whole(self) -> str:
        return " && ".join(filter(None, [self.command, self.run]))

    @property
    def unoptimized(self) -> str | None:
        """The same at -O0, if that is something else."""
        is_optimized = any(call.has(_OPTIMIZES.pattern) for call in compiles(commands_in(self.command)))
        return f"{_OPTIMIZES.sub('-O0', self.command)} && {self.run}" if is_optimized and self.run else None


@dataclass(frozen=True)
class ScriptWriter:
    kind: SymptomKind | None
    architecture: str | None
    may_be_the_linker: bool
    quotes_intel_syntax: bool

    def write(self, attempt: Attempt, files: Mapping[str, Source], *, as_typed: bool = False) -> Scripts:
        """`files` is by the names in the attempt. Unless `as_typed`, the commands are fitted to the symptom."""
        names = {INPUT: "INPUT"} | {given: shlex.quote(source.name) for given, source in files.items()}
        scripts, lines = Scripts(""), list[str]()
        for step in attempt.steps:
            words = [names.get(word, word).replace(INPUT, names[INPUT]) for word in step.words]
            end = words.index("|") if "|" in words and words[0] not in ("cat", "echo", "printf") else len(words)
            own, piped = words[:end], words[end:]
            if INPUT in files and not attempt.inputs and not lines:
                own.append(names[INPUT])
            if not as_typed and not attempt.typed and "-cc1" in own:
                own = _as_driver(own, [names.get(name, name) for name in step.inputs or [INPUT]])
                scripts.notes.append(
                    "The front end's flags differ between releases, so the driver's stand in for them."
                )
            if not as_typed and step is attempt.steps[-1] and step.tools:
                own, piped = self._fitted(own, piped, step, attempt, list(files.values()), scripts)
            if newer := [word for word in own if word in _OLDER_SPELLINGS and not as_typed]:
                own = [_OLDER_SPELLINGS.get(word, word) for word in own]
                scripts.notes.append(f"{newer[0]} is spelled {_OLDER_SPELLINGS[newer[0]]}, which older releases know.")
            line, note = name_architecture(" ".join(own), self.architecture)
            lines.append(" ".join([line, *piped]))
            if note:
                scripts.notes.append(note)
            if step.dropped:
                scripts.notes.append(f"Left out: {' '.join(step.dropped)[:300]}")
        scripts.command = " &&\n".join(lines)
        scripts.run = self._run(attempt, scripts.command)
        scripts.notes += [f"Left out the later step {step[:200]}" for step in attempt.left_out]
        if attempt.run and not scripts.run:
            scripts.notes.append(f"Left out {attempt.run[:200]}, since it is the compiler that fails.")
        if attempt.tool in WRAPPERS:
            scripts.notes.append(f"{attempt.tool} is a vendor's driver; {WRAPPERS[attempt.tool]} takes its place.")
        elif attempt.tool not in TOOLS:
            scripts.notes.append(f"Culprit does not build {attempt.tool}.")
        return scripts

    def _fitted(
        self,
        own: list[str],
        piped: list[str],
        step: Invocation,
        attempt: Attempt,
        files: Sequence[Source],
        scripts: Scripts,
    ) -> tuple[list[str], list[str]]:
        prints_code = self.kind in ("worse-code", "wrong-code")
        if self.kind in ("assertion", "crash", "hang"):
            check = next((at for at, word in enumerate(piped) if word == "FileCheck"), None)
            if check or own[0] == "not":
                own, piped = [word for word in own if word not in ("not", "--crash")], piped[: check and check - 1]
                scripts.notes.append("Left out the test's own checks, which the symptom does not need.")
        if prints_code and not piped and step.tools[0] in ("clang", "clang++", "flang", "llc", "opt", *WRAPPERS):
            if (printing := _printing_code(own)) != own and attempt.typed:
                scripts.notes.append("The command prints its code, so that it can be compared.")
            if self.quotes_intel_syntax and "=intel" not in step.text:
                printing += {"llc": ["-x86-asm-syntax=intel"], "opt": []}.get(step.tools[0], ["-masm=intel"])
            return printing, piped
        is_unlinkable = files and not any(map(has_main, files)) and len(attempt.steps) == 1
        must_not_link = is_unlinkable or (
            not attempt.typed and self.kind in _IN_THE_COMPILER and not self.may_be_the_linker
        )
        links = any(call.links and not call.has("-shared") for call in compiles(commands_in(" ".join(own))))
        if must_not_link and links and not piped:
            if self.may_be_the_linker and attempt.typed:
                return own, piped
            if attempt.typed:
                scripts.notes.append("Added -c, since the source has no main.")
            return [*own[:-1], "-c", own[-1]] if own[-2:-1] != ["-o"] else [*own, "-c"], piped
        return own, piped

    def _run(self, attempt: Attempt, command: str) -> str | None:
        if self.kind in (*_IN_THE_COMPILER, "worse-code", "wrong-code") and not (self.kind == "hang" and attempt.run):
            return None
        calls = compiles(commands_in(command))
        if attempt.run or self.kind != "wrong-result" or not (calls and calls[-1].links):
            return attempt.run
        return shlex.quote(f"./{next(iter(attempt.steps[-1].outputs), 'a.out')}")


def foreign_target(command: str) -> str | None:
    """The processor that a program is linked for, if no node has it."""
    links = (call.command.text for call in compiles(commands_in(command)) if call.links and not call.language)
    named = (re.search(r"--?target[= ](\w+)|-march=(rv(?:32|64))", text) for text in links)
    targets = (found[1] or found[2] for found in named if found)
    return next((target for target in targets if not re.match(BACKENDS[NATIVE], target)), None)


def _as_driver(words: Sequence[str], inputs: Sequence[str]) -> list[str]:
    kept = [words[0], "-c"]
    if any(word.startswith("-debug-info-kind") for word in words):
        kept.append("-g")
    for before, word in pairwise(words):
        if before in _FRONT_END_VALUES:
            is_usual = re.fullmatch(r"x86_64-.*linux-gnu|x86-64|--?x86-asm.*|-treat-scalable.*|__GCC_HAVE.*", word)
            kept += [] if is_usual else _FRONT_END_VALUES[before].format(word).split()
        elif re.fullmatch(_ESSENTIAL, word) and word != "-D":
            kept.append(word)
    return [*kept, *inputs[-1:]]


def _printing_code(words: Sequence[str]) -> list[str]:
    if "-S -o -" in " ".join(words) and not Compile(Command(tuple(words))).language:
        return list(words)
    output = words.index("-o") if "-o" in words else len(words)
    silent = ("-c", "-disable-output", "--disable-output", "-filetype=obj", "-filetype=null")
    kept = [word for word in (*words[:output], *words[output + 2 :]) if word not in silent]
    call = Compile(Command(tuple(kept)))
    if kept[0] != "llc" and "-S" not in kept:
        kept.append("-S")
    if call.language and not call.has("--(?:cuda|offload)-device-only"):
        kept.append("--cuda-device-only" if call.language != "openmp" else "--offload-device-only")
    return kept if kept[0] == "opt" else [*kept, "-o", "-"]
