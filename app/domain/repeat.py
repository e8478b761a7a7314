"""The command line that repeats a result."""

import json
import shlex
from collections.abc import Iterable

from app.domain.spec import JobSpec

_FLAGS = ("project", "find", "command", "run", "control", "timeout")
_SETTINGS = ("gpu", "bad_when", "good_when", "metric", "build")


def repeat_command(spec: JobSpec, files: Iterable[str], good: str, bad: str, repo: str | None) -> str:
    given = spec.model_dump(mode="json", exclude_defaults=True)
    words = ["culprit", "run", *(["--repo", repo] if repo else []), "--good", good, "--bad", bad]
    for name in dict.fromkeys(name.partition("/")[0] for name in files):
        words += ["-f", name]
    for key, value in given.items():
        if key in _FLAGS:
            words += [f"--{key}", str(value)]
        elif key in _SETTINGS:
            words += ["--set", f"{key}={json.dumps(value)}"]
    return shlex.join(words)
