"""Small reports that each stand for a way to go wrong, and what holds for their drafts and answers."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from app.intake.draft import draft_report
from app.intake.model import Draft

CASES = {path.name: path for path in sorted((Path(__file__).parents[1] / "app/intake/pitfalls").iterdir())}
# What a draft may add to the expected command.
_EQUIVALENT = re.compile(
    r"-std=c\+\+17 (?=(?:-c )?repro)| -ffreestanding| -o -(?= |$)| --offload-arch=sm_80| && my-post-linker.*"
)


def load(name: str) -> tuple[dict[str, Any], Draft]:
    expected = json.loads((CASES[name] / "expected.json").read_bytes())
    return expected, draft_report(expected["title"], (CASES[name] / "report.md").read_text(), offline=True)


def faults_of_draft(expected: dict[str, Any], draft: Draft) -> Iterator[str]:
    job = {"find": "regression", **draft.job, "files": sorted(draft.job.get("files", ()))}
    wanted = expected | {"files": sorted(expected["files"])}
    for name in ("good", "bad", "run", "find", "files"):
        if name in wanted and job.get(name) != wanted[name] and job.get(name) != "trunk":  # the same as no bad end
            yield f"{name} is {job.get(name)!r}"
    command = " ".join(job["command"].split())
    if _words(command) != _words(expected["command"]):
        yield f"the command is {command!r}"
    if expected.get("command_must_contain", "") not in command:
        yield f"the command lacks {expected['command_must_contain']}"
    if "command_should_gain" in expected and "sm_" not in command:
        yield "no architecture is named"
    if "acceptable" in expected and not any("later step" in note for note in draft.notes):
        yield "a step is dropped without a note"


def tells_of_the_answer(name: str) -> bool:
    expected = json.loads((CASES[name] / "expected.json").read_bytes())
    return any(expected[key] for key in expected if key.startswith(("verdicts", "must_", "some_", "summary_")))


def faults_of_answer(expected: dict[str, Any], releases: list[dict[str, str]], summary: str) -> Iterator[str]:
    seen = {release["version"].partition(".")[0]: release["verdict"] for release in releases}
    never_bad = seen if expected.get("must_not_be_bad") == "all" else expected.get("must_not_be_bad", [])
    for major, verdict in seen.items():
        if verdict != (expected["verdicts"] or {}).get(major, verdict) or (verdict == "bad" and major in never_bad):
            yield f"{major} is {verdict}"
    needed = expected.get("some_release_must_be") or (expected.get("must_give_verdicts") and "good")
    if (needed and needed not in seen.values()) or (expected["verdicts"] and not seen):
        yield "it gives no verdict"
    unwanted, reasons = expected.get("must_not_contain", []), " ".join(release["reason"] for release in releases)
    yield from (
        f"it says {text}" for text in ([unwanted] if isinstance(unwanted, str) else unwanted) if text in reasons
    )
    if (
        expected.get("summary_must_contain", "") not in summary
        or expected.get("summary_must_not_contain", "\0") in summary
    ):
        yield f"the summary is {summary!r}"


def _words(command: str) -> list[str]:
    return sorted(_EQUIVALENT.sub("", command).split())
