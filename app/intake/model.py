"""What reading a report gives."""

import json
from typing import Any, Literal

from app.model.value import Value

MAX_TITLE_CHARACTERS = 1000
MAX_REPORT_CHARACTERS = 1 << 20  # GitHub's own limit is 65,536
MAX_REPORT_LINES = 20_000
GUESS = "a guess"

Category = Literal["crash", "assertion", "error", "wrong-result", "hang", "slow", "missed-optimisation", "none"]
Missing = Literal["good", "bad", "source", "command", "check"]

# What to tell the reporter about each thing that is missing.
QUESTIONS: dict[Missing, str] = {
    "good": "No version is said to work; Culprit will look for one.",
    "bad": "No version is said to fail; Culprit will take the newest one that does.",
    "source": "The input includes a header that the report does not hold; add it if the compiler lacks it too.",
    "command": "The command is missing; add the command line that shows the failure.",
    "check": "Nothing tells a good run from a bad one; make the program exit with a failure when it is wrong.",
}


class Reported(Value):
    """Versions as the report spells them, even those that name no revision, such as 20.0.0git."""

    good: str | None = None
    bad: str | None = None


class Draft(Value):
    job: dict[str, Any] = {}
    """The fields of a job that the report fills. Once it has `command`, it can be submitted as it is."""
    tool: str | None = None
    """The program that misbehaves."""
    symptom: Category = "none"
    signature: str | None = None
    """The key line of the failure, as the report has it."""
    gpu_arch: str | None = None
    """The GPU's architecture, or its target if the report names no architecture."""
    missing: tuple[Missing, ...] = ()
    """What the report does not give. The service finds `good` and `bad` by itself."""
    bisectable: bool = False
    """False if the report describes no behaviour to search for."""
    reported: Reported = Reported()
    guessed: tuple[str, ...] = ()
    """The job's fields that were proposed, not read."""
    origins: dict[str, str] = {}
    """Where each field came from, by its name: `good`, `command`, `signature`, `files/NAME` and so on."""
    notes: tuple[str, ...] = ()
    """What was changed, left out or doubted."""
    why_no_input: str | None = None
    """What stands in the way, where there is no input to run."""

    @property
    def runnable(self) -> bool:
        return "command" in self.job and not self.why_no_input and (self.bisectable or "files" in self.job)

    @property
    def questions(self) -> dict[Missing, str]:
        return {name: self._question(name) for name in self.missing if name not in self.guessed}

    def _question(self, name: Missing) -> str:
        return self.why_no_input if name == "source" and self.why_no_input else QUESTIONS[name]

    @property
    def request(self) -> list[str]:
        """What to ask for, if it is not `runnable`. Without a failure to search for, nothing is listed as missing."""
        needed = self.missing if "command" in self.job else ("command", *self.missing)
        if self.why_no_input:  # with an input, the rest can usually be guessed
            return [self.why_no_input]
        return [QUESTIONS[name] for name in QUESTIONS if name in needed and name not in ("good", "bad", "source")]

    def rows(self) -> list[tuple[str, str, str]]:
        """Each thing that was understood, for display: its name, its value and its origin."""
        read = {"tool": self.tool, "symptom": self.symptom, "signature": self.signature, "gpu_arch": self.gpu_arch}
        fields = read | {name: value for name, value in self.job.items() if name != "symptom"}
        if alternatives := self.job.get("alternatives"):
            fields["alternatives"] = "\n".join(
                " && ".join(filter(None, [reading["command"], reading.get("run")])) for reading in alternatives
            )
        rows = [
            (name, value if isinstance(value, str) else json.dumps(value), self.origins[name])
            for name, value in fields.items()
            if name in self.origins
        ]
        return rows + [("file", name, self.origins[f"files/{name}"]) for name in self.job.get("files", ())]
