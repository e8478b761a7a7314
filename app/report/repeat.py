"""The command line that repeats a result."""

import json
import shlex
from collections.abc import Iterable

from app.model.spec import JobSpec

_FLAGS = ("project", "find", "command", "run", "reference", "control", "timeout")
_SETTINGS = (
    "lit",
    "source",
    "gpu",
    "canary",
    "bad_when",
    "good_when",
    "metric",
    "symptom",
    "sanitize",
    "build",
    "overrule",
)


def repeat_command(spec: JobSpec, files: Iterable[str], good: str, bad: str, repo: str | None) -> str:
    given = spec.model_dump(mode="json", exclude_defaults=True)
    if spec.lit:
        given = {key: value for key, value in given.items() if key not in ("command", "run")}
    # An end of a search is measured, so the commits that the user overruled must stay inside the range.
    ends = {"--good": spec.good, "--bad": spec.bad} if spec.overrule else {"--good": good, "--bad": bad}
    words = ["culprit", "run"]
    words += [word for flag, value in ({"--repo": repo} | ends).items() if value for word in (flag, value)]
    for name in dict.fromkeys(name.partition("/")[0] for name in files):
        words += ["-f", name]
    for key, value in given.items():
        if key in _FLAGS:
            words += [f"--{key}", str(value)]
        elif key in _SETTINGS:
            words += ["--set", f"{key}={json.dumps(value)}"]
    if attempts := given.get("budget", {}).get("attempts"):
        words += ["--set", f"budget.attempts={attempts}"]
    return shlex.join(words)
