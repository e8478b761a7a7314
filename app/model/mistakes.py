"""What is wrong with a job, as far as its own text shows. Each error names the key at fault."""

import re
from collections.abc import Iterator, Mapping, Sequence

from app.errors import InputError
from app.model.builds.needs import infer_needs
from app.model.builds.tools import LLVM_PROGRAM, TOOLS
from app.model.revisions import Revision, parse_revision, version_key
from app.model.scripts import runnable
from app.model.shell import commands_in
from app.model.spec import JobSpec


def mistakes_in(spec: JobSpec, files: Mapping[str, bytes]) -> Iterator[InputError]:
    for name, content in files.items():
        try:
            runnable(name, content)
        except InputError as error:
            yield error
    if spec.good and spec.bad and not spec.only:
        yield from _in_order(spec, parse_revision(spec.good), parse_revision(spec.bad))
    symptom = spec.symptom
    if (
        symptom
        and symptom.kind in ("warning", "wrong-output")
        and not (symptom.message or spec.bad_when or spec.good_when)
    ):
        yield InputError("Nothing says what that symptom looks like; give its 'message', or 'bad_when'.", "symptom")


def mistakes_in_tools(spec: JobSpec, files: Mapping[str, bytes]) -> Iterator[InputError]:
    """For a job on LLVM."""
    for step, script in spec.reproducer.scripts.items():
        for program in (command.program for command in commands_in(script)):
            if program not in TOOLS and LLVM_PROGRAM.fullmatch(program):
                bare = re.sub(r"-\d+$", "", program)
                advice = f"call it {bare}, which is each revision's own" if bare in TOOLS else "do without it"
                message = f"Culprit cannot supply {program}, and never takes an LLVM tool from the system; {advice}."
                yield InputError(message, step)
    if not (spec.lit or infer_needs(spec, files).tools):
        advice = "write one by its bare name, such as clang or llc, or list it in 'build.tools'"
        yield InputError(f"The commands call no LLVM tool that Culprit knows; {advice}.", "command")


def same_ends(revision: str) -> InputError:
    return InputError(f"'good' and 'bad' are the same commit, {revision}; give two different revisions.", "good")


def swapped_ends(spec: JobSpec) -> InputError:
    relation, other = ("older", "regression") if spec.seeks_fix else ("newer", "fix")
    problem = f"The good revision ({spec.good}) is {relation} than the bad one ({spec.bad})"
    return InputError(f"{problem}; swap them, or set 'find' to {other}.", "good")


def unknown_release(wanted: str, known: Sequence[str], field: str) -> InputError | None:
    """`known` is oldest first. The next major may be newer than that list."""
    if not known or version_key(wanted)[0] <= version_key(known[-1])[0] + 1:
        return None
    return InputError(
        f"There is no release {wanted}; the newest is {known[-1]}. Give a release, a tag or a commit.", field
    )


def _in_order(spec: JobSpec, good: Revision, bad: Revision) -> Iterator[InputError]:
    if good == bad:
        yield same_ends(str(spec.good))
    elif good.kind == bad.kind and good.kind in ("release", "date"):
        # 17 may mean 17.0.6, so only the parts that both have are compared. Days are safe from time zones.
        older, newer = ([*map(int, re.findall(r"\d+", end.value)[:3])] for end in spec.in_time(good, bad))
        if older[: len(newer)] > newer[: len(older)]:
            yield swapped_ends(spec)
