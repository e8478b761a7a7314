"""From a job file and flags to a submission."""

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from app.config import read_toml
from app.errors import InputError
from app.intake.languages import family
from app.model.reproducers.kinds import KINDS_IN_WORDS
from app.model.reproducers.run_lines import commands_of_test
from app.model.scripts import is_archive
from app.model.submission import Submission
from app.model.value import tidy_key
from culprit.commands.flags import JobFlags
from culprit.local_files import read_files, read_reproducer

_PLAIN_FLAGS = ("command", "good", "bad", "find", "run", "reference", "control", "gpu", "timeout", "title", "project")
_DRAFTED_CHECKS = ("bad_when", "good_when", "reference", "metric", "symptom", "alternatives")
_REPORT_SUFFIXES = (".md", ".markdown", ".txt", ".html", ".htm", ".eml")
_TELLING_BYTES = 1 << 20


def read_job(flags: JobFlags, **fixed: Any) -> dict[str, Any]:
    """As a client takes it."""
    source, path, kind = str(flags.job_file or "The job"), flags.job_file, _kind_of(flags.job_file)
    is_report = kind == "report"
    written = _from_report(flags) if is_report else read_toml(path) if path and kind == "job" else {}
    fields: dict[str, Any] = {}
    for key, value in written.items():
        if fields.setdefault(tidy_key(key), value) is not value:
            raise InputError(f"{source}: '{tidy_key(key)}' is given twice; keep one.")
    brought = fields.pop("files", {}) if is_report else read_reproducer(path) if path and kind == "reproducer" else {}
    if flags.command or flags.run or flags.reference:  # they are no guess, and no guess takes their place
        fields.pop("drafted", None)
        fields.pop("alternatives", None)
    if is_report and (flags.reference or flags.bad_output or flags.good_output or flags.any_failure):
        fields = {name: value for name, value in fields.items() if name not in _DRAFTED_CHECKS}

    fields |= _plain_fields(flags)
    rules: list[dict[str, Any]] = [{"output": flags.bad_output}] if flags.bad_output else []
    if flags.any_failure:
        rules += [{"failed": True}, {"timed_out": True}]
    if rules:
        fields["bad_when"] = rules
    if flags.good_output:
        fields["good_when"] = {"output": flags.good_output}
    carried = {"revert": flags.revert, "cherry_pick": flags.cherry_pick}
    carrying = [f"build.{name}={json.dumps(commits)}" for name, commits in carried.items() if commits]
    _apply_settings(fields, [*carrying, *(flags.set_ or [])])
    if not ({"command", "lit", "source"} & fields.keys() or path or flags.file):
        raise InputError("There is no reproducer; give --command, or a job file.")

    listed = fields.get("files", [])
    listed = listed if isinstance(listed, list) else [listed]
    if not all(isinstance(name, str) and name.strip() for name in listed):
        raise InputError(f"{source}: 'files' must be a list of file names.")
    folder = path.parent if path else Path()
    _anchor_source(fields.get("source"), folder)
    paths = [(folder, Path(name.strip())) for name in listed] + [(Path(), each) for each in flags.file or []]
    fields |= {name: value for name, value in fixed.items() if value is not None}
    try:
        job = Submission.read(fields | {"files": brought | read_files(paths)}, source)
    except InputError as error:
        if kind == "reproducer" and error.field == "command" and not flags.command:
            raise InputError(f"{source} is no {KINDS_IN_WORDS}; say how to run it with --command.", "command") from None
        raise
    return job.model_dump(mode="json", exclude={"files"}, exclude_unset=True) | {"files": job.files}


def read_changes(settings: Sequence[str] | None, **fields: Any) -> dict[str, Any]:
    """To a job that goes on from another."""
    from app.jobs.resuming import Changes  # it takes a while to import

    _apply_settings(fields, settings or [])
    if fixed := sorted(fields.keys() - Changes.model_fields.keys()):
        raise InputError(f"'{fixed[0]}' cannot change in a job that inherits evidence; start a new one with `run`.")
    return Changes.read(fields, "The changes").model_dump(mode="json", exclude_unset=True, exclude_none=True)


def _plain_fields(flags: JobFlags) -> dict[str, Any]:
    return {name: value for name in _PLAIN_FLAGS if (value := getattr(flags, name)) not in (None, [])}


def _kind_of(path: Path | None) -> Literal["job", "report", "reproducer"]:
    """A job file may have any name."""
    if path is None or path.suffix.lower() == ".toml":
        return "job"
    if str(path) == "-" or path.parts[:1] in (("https:",), ("http:",)):
        return "report"
    if path.is_dir():
        return "reproducer"
    if not path.is_file():
        return "report" if path.suffix.lower() in _REPORT_SUFFIXES else "job"
    with suppress(InputError):
        return "job" if read_toml(path) else "report"
    with path.open("rb") as file:
        start = file.read(_TELLING_BYTES)
    if path.suffix.lower() in _REPORT_SUFFIXES:  # a report may quote a test, but does not start as one
        return "reproducer" if commands_of_test(path.name, start.lstrip().partition(b"\n")[0]) else "report"
    is_known = is_archive(path.name) or path.suffix.lower() == ".sh" or family(path.name)
    return "reproducer" if is_known or commands_of_test(path.name, start) else "job"


def _anchor_source(source: object, folder: Path) -> None:
    """A repository on this machine is named from the job file's folder."""
    if not isinstance(source, dict):
        return
    for key, address in source.items():
        if tidy_key(key) == "git" and isinstance(address, str) and address.strip() and ":" not in address:
            source[key] = str((folder / os.path.expanduser(address.strip())).resolve())  # noqa: PTH111


def _from_report(flags: JobFlags) -> dict[str, Any]:
    from culprit.drafting import job_in_report  # reading reports takes a while to import

    given = re.sub(r"^(https?:)/", r"\1//", str(flags.job_file))
    return job_in_report(given, _plain_fields(flags), offline=flags.offline)


def _apply_settings(fields: dict[str, Any], settings: Sequence[str]) -> None:
    for setting in settings:
        key, _, text = setting.partition("=")
        *tables, name = map(tidy_key, key.split("."))
        table = fields
        try:
            for part in tables:
                table = table.setdefault(part, {})
            table[name] = json.loads(text)
        except (ValueError, TypeError, AttributeError):
            raise InputError(f"--set {setting} is not KEY=JSON; text needs quotes, as in 'title=\"x\"'.") from None
