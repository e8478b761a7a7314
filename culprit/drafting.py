"""A report from the user's disk, and its draft on the terminal or in a folder."""

import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w
from rich.text import Text

from app.errors import InputError
from app.intake.downloads import Sites
from app.intake.draft import draft_report
from app.intake.model import MAX_REPORT_CHARACTERS, Draft
from app.model.submission import Submission
from app.model.wording import shorten
from app.report.export import JOB_FILE
from culprit.folders import require_empty, save_files
from culprit.terminal import plain, print_lines, say


def read_report(given: str) -> str:
    if given.lower().startswith(("https://", "http://")):
        if "/issues/" not in given or not given.lower().startswith(f"{Sites.read().github_url}/"):
            raise InputError(f"{given} is not the address of a GitHub issue; give one, or save the report as a file.")
        return given
    try:
        with open(sys.stdin.fileno() if given == "-" else given, encoding="utf-8-sig") as file:  # noqa: PTH123
            text = file.read(MAX_REPORT_CHARACTERS + 1)
    except OSError as error:
        raise InputError(f"{given} cannot be read ({error.strerror}); check the path.") from None
    except UnicodeDecodeError:
        raise InputError(f"{given} is not UTF-8 text; save it as UTF-8.") from None
    if not text.strip():
        raise InputError(f"{'Standard input' if given == '-' else given} is empty; give the report's text.")
    return text


def job_in_report(given: str, from_flags: Mapping[str, Any], *, offline: bool) -> dict[str, Any]:
    """Says what was read and guessed, and asks for what is missing."""
    draft = draft_report(from_flags.get("title", ""), read_report(given), offline=offline)
    if not (draft.runnable or "command" in from_flags):
        raise InputError(" ".join([f"{given} holds no reproducer.", *draft.request]))
    unused = {"alternatives", *from_flags, *(("tool", "gpu_arch") if "command" in from_flags else ())}
    rows = [row for row in draft.rows() if row[0] not in unused]
    rows += [(name, value, "your flag") for name, value in from_flags.items() if isinstance(value, str)]
    for name, text, origin in rows:
        say(f"{name:10} {shorten(' '.join(text.split()), 200)}  ({origin})")
    for note in draft.notes:
        say(f"Note: {note}")
    return dict(draft.job)


def save_draft(draft: Draft, folder: Path) -> Path:
    require_empty(folder)
    files = Submission.read({"command": "true", "files": draft.job.get("files", {})}, "The draft").files
    hint = "" if "command" in draft.job else '# The report gives no command. Add: command = "..."\n'
    save_files(files | {JOB_FILE: (hint + tomli_w.dumps(draft.job | {"files": list(files)})).encode()}, folder)
    return folder / JOB_FILE


def show_draft(draft: Draft, job_file: Path | None) -> None:
    lines = [plain(draft.job.get("title", "Draft"), "bold")]
    for name, text, origin in draft.rows():
        lines.append(
            Text.assemble(f"  {name:12} ", plain(text.replace("\n", "\n" + " " * 15)), plain(f"  ({origin})", "dim"))
        )
    lines += [plain(f"Note: {note}") for note in draft.notes]
    lines += [plain(f"Missing {name}: {question}", "yellow") for name, question in draft.questions.items()]
    if not draft.bisectable:
        lines.append(plain("The report describes no failure or change to search for.", "yellow"))
    if job_file:
        first = "Read it, then" if draft.runnable else "Add what is missing, then"
        lines.append(plain(f"Saved. {first}: culprit run {shlex.quote(str(job_file))}"))
    elif draft.bisectable:
        lines.append(plain(f"To run or edit it, add --save FOLDER; then: culprit run FOLDER/{JOB_FILE}"))
    print_lines(lines)
