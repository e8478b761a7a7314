"""The ways to run a report's reproducer, likeliest first: what it types, and then what is obvious."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

from app.intake.checks import has_main, kind_of, symptom_of
from app.intake.cleaning import INPUT, invocations
from app.intake.commands import GUESSED, Attempt
from app.intake.model import GUESS
from app.intake.printouts import find_listing
from app.intake.proposals import Proposer
from app.intake.quotes import QUOTED_IR, Quote, find_quote
from app.intake.scripts import Scripts, ScriptWriter
from app.intake.sources import Source, match_sources, rivals_of
from app.model.gpu.offload import compiles
from app.model.shell import commands_in, is_valid
from app.model.spec import MAX_ALTERNATIVES, SymptomKind

_MOST_TYPED = 3
_RESPELL = f"opt -S {QUOTED_IR} 2>/dev/null || true"
_REFUTED_BY_ALIVE2 = {
    "kind": "wrong-output",
    "message": "Transformation doesn't verify!",
    "expected": "Transformation seems to be correct!",
}


@dataclass(frozen=True)
class Reading:
    attempt: Attempt
    scripts: Scripts
    files: Sequence[Source]
    reference: str | None = None
    control: str | None = None
    symptom: Mapping[str, Any] | None = None
    """If it is not the job's."""

    @property
    def fields(self) -> dict[str, str]:
        scripts = {"command": self.scripts.command, "run": self.scripts.run}
        scripts |= {"reference": self.reference, "control": self.control}
        return {name: script for name, script in scripts.items() if script}

    @property
    def as_field(self) -> dict[str, Any]:
        more = {"symptom": self.symptom, "guessed": self.attempt.trust == GUESSED}
        return {**self.fields, **{name: value for name, value in more.items() if value}}


@dataclass(frozen=True)
class Readings:
    attempts: Sequence[Attempt]
    right: Attempt | None
    """One whose program behaves as it should."""
    sources: Sequence[Source]
    files: Mapping[str, Source]
    """Those of the first attempt, or the likeliest source."""
    proposer: Proposer

    @cached_property
    def quote(self) -> Quote | None:
        """What a report quotes counts for more than its words, unless those say that the result is only poor."""
        complaint, source = self.proposer.complaint, next(iter(self.files.values()), None)
        is_open = complaint.symptom == "wrong-result" and not (complaint.pattern or complaint.accepts_invalid)
        if not (source and is_open) or complaint.at_run_time or self._is_checked:
            return None
        return find_quote(self.proposer.passages, source, is_called_wrong=not complaint.is_vague)

    @property
    def symptom(self) -> dict[str, Any] | None:
        told = symptom_of(self.proposer.complaint, self.kind, self.proposer.passages) if self.kind else None
        return {name: value for name, value in self.quote.symptom.items() if value} if self.quote else told

    @property
    def _is_checked(self) -> bool:
        return any(re.search(r"\b(?:FileCheck|grep|diff|cmp)\b", attempt.text) for attempt in self.attempts[:1])

    @cached_property
    def kind(self) -> SymptomKind | None:
        if self.quote:
            return self.quote.kind
        is_run = any(attempt.run or attempt.tool == "lli" for attempt in self.attempts[:1])
        is_program = any(has_main(source) and source.family != "ll" for source in self.files.values())
        # Of sources that the report does not hold, only the command tells.
        is_program |= not self.files and any(_links(attempt) for attempt in self.attempts[:1])
        return kind_of(self.proposer.complaint, can_run=is_run or is_program, is_checked=self._is_checked)

    @cached_property
    def ranked(self) -> list[Reading]:
        distinct: dict[str, Reading] = {}
        for reading in islice(self._all(), 10 * MAX_ALTERNATIVES):
            if all(map(is_valid, reading.fields.values())):
                distinct.setdefault(repr((reading.fields, reading.symptom)), reading)
        return list(distinct.values())[: 1 + MAX_ALTERNATIVES]

    def _all(self) -> Iterator[Reading]:
        typed = [(attempt, inputs_of(attempt, self.sources)) for attempt in self.attempts[:_MOST_TYPED]]
        source = next(iter(self.files.values()), None)
        kept = {each.content: each for each in self.files.values()}  # another attempt may call it by another name
        typed[1:] = [
            (attempt, {name: kept.get(each.content, each) for name, each in files.items()})
            for attempt, files in typed[1:]
            if source and {*attempt.inputs} <= files.keys()
        ]
        guesses = [(_guess(each), {INPUT: source}) for each in self.proposer.commands(source)] if source else []
        candidates = [*typed, *guesses[:3]]
        if source and candidates and len(self.files) == 1 and self.kind not in ("wrong-code", "worse-code"):
            attempt, files = candidates[0]
            candidates += [(attempt, dict.fromkeys(files, rival)) for rival in rivals_of(source, self.sources)]
        for place, (attempt, files) in enumerate(candidates):
            yield from self._readings(attempt, files, is_first=not place)
            if not place and source and self.kind in ("wrong-code", "wrong-result", "any"):
                yield from self._before_and_after(attempt, files, source)
        if source and has_main(source) and self.kind in ("crash", "hang", "error", "any"):
            yield from islice(self._as_a_program(guesses), 1)
        for attempt, files in guesses[3:]:
            yield from self._readings(attempt, files, is_first=False)

    def _before_and_after(self, attempt: Attempt, files: Mapping[str, Source], source: Source) -> Iterator[Reading]:
        """Judges of what opt does to IR: Alive2 where a node has it, and running a whole program."""
        if [step.tools for step in attempt.steps] != [["opt"]] or self.proposer.complaint.symptom != "wrong-result":
            return
        command = f"{replace(self._writer, kind='wrong-code').write(attempt, files).command} > after.ll"
        name, used, guess = shlex.quote(source.name), [*files.values()], replace(attempt, trust=GUESSED)
        yield Reading(guess, Scripts(f"{command} && alive-tv {name} after.ll"), used, symptom=_REFUTED_BY_ALIVE2)
        if b"@main(" in source.content:
            yield Reading(
                guess, Scripts(command, "lli after.ll"), used, f"lli {name}", symptom={"kind": "wrong-result"}
            )

    def _as_a_program(self, guesses: Sequence[tuple[Attempt, Mapping[str, Source]]]) -> Iterator[Reading]:
        """It may be the compiled program that crashes or hangs."""
        for attempt, files in guesses:
            scripts = replace(self._writer, kind="wrong-result").write(attempt, files)
            if scripts.unoptimized and "-fopenmp-targets" not in scripts.command:
                yield Reading(attempt, scripts, list(files.values()), scripts.unoptimized)

    def _readings(self, attempt: Attempt, files: Mapping[str, Source], *, is_first: bool) -> Iterator[Reading]:
        scripts, used = self._writer.write(attempt, files), list(files.values())
        references = [scripts.unoptimized]
        if is_first and self.right and scripts.run:
            theirs = self._writer.write(self.right, inputs_of(self.right, self.sources) or files)
            references.append(theirs.whole if theirs.command != scripts.command else None)
        known = list(filter(None, references)) if self.kind in ("wrong-result", "any") else []
        yield from (Reading(attempt, scripts, used, reference) for reference in known)
        if self.quote and self.quote.module and attempt.tool == "opt":
            yield Reading(attempt, scripts, [*used, self.quote.module], control=_RESPELL)
            return
        if is_first or not known:
            yield Reading(attempt, scripts, used)
        if is_first and attempt.typed:  # a crash may need the link after all
            yield Reading(attempt, self._writer.write(attempt, files, as_typed=True), used)

    @cached_property
    def _writer(self) -> ScriptWriter:
        failure = self.proposer.complaint.failure
        quotes_linker = bool(failure and failure.kind in ("linker", "nvlink"))
        listing = find_listing(self.proposer.passages) if self.kind == "worse-code" else None
        return ScriptWriter(self.kind, self.proposer.architecture, quotes_linker, bool(listing and listing.is_intel))


def inputs_of(attempt: Attempt, sources: Sequence[Source]) -> dict[str, Source]:
    """The source whose comments hold the commands comes first."""
    ordered = sorted(sources, key=lambda source: not (source.passage and source.passage is attempt.source))
    return {} if attempt.holds_its_input else match_sources(ordered, attempt.inputs, attempt.tool)


def _links(attempt: Attempt) -> bool:
    return any(call.links for call in compiles(commands_in(attempt.text)))


def _guess(command: str) -> Attempt:
    return Attempt(invocations(command), GUESS, GUESSED)
