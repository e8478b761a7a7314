"""Writing to the terminal. Foreign text is never markup or escape codes."""

import json
import re
import sys
from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from app.model.result import ReleaseVerdict

COLOURS = {"good": "green", "bad": "red", "other": "yellow", "unbuildable": "yellow"}
_CONTROL = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
ERRORS = Console(stderr=True, soft_wrap=True)


def plain(text: str, style: str = "") -> Text:
    return Text(_CONTROL.sub("", text), style)


def say(line: str) -> None:
    ERRORS.print(plain(line.rstrip()))


def complain(message: str) -> None:
    ERRORS.print(Text.assemble(("error: ", "bold red"), plain(message)))


def release_line(release: ReleaseVerdict) -> Text:
    verdict = (f"{release.verdict:5}", COLOURS[release.verdict])
    assertions = "(with assertions) " if release.assertions else ""
    line = Text.assemble(f"{release.version:12}  ", verdict, plain(f"  {assertions}{release.reason}"))
    line.rstrip()
    return line


def print_lines(lines: Sequence[Text], *, crop: bool = False) -> None:
    """With `crop`, a terminal shows as much of each line as fits."""
    console = Console()
    crop &= console.is_terminal
    console.print(Text("\n").join(lines), soft_wrap=not crop, no_wrap=True, overflow="ellipsis" if crop else "ignore")


def print_json(value: object) -> None:
    text = json.dumps(value, indent=2, ensure_ascii=False)
    sys.stdout.write(re.sub("[\x7f-\x9f]", lambda control: f"\\u{ord(control[0]):04x}", text) + "\n")
