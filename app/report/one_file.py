"""The one-file job, in words."""

from app.model.result import OneFile
from app.model.targets import Target


def one_file_of(source: str, name: str, command: str, bad: Target, good: Target | None) -> OneFile:
    passes = f", and passes on {good}" if good else ""
    summary = f"{source} alone fails in the same way on {bad}{passes}: {command}"
    return OneFile(summary=summary, command=command, files=(name,))


def no_one_file(why: str = "No one file fails in the same way by itself.") -> OneFile:
    return OneFile(summary=why)
