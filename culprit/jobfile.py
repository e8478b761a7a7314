"""From a job file and flags to a submission."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from app.config import read_toml
from app.errors import InputError
from app.model.spec import MAX_FILE_BYTES, MAX_FILES, Submission
from app.model.value import tidy_key
from culprit.commands.flags import JobFlags

_PLAIN_FLAGS = ("command", "good", "bad", "find", "run", "reference", "control", "gpu", "timeout", "title", "project")
_DRAFTED_CHECKS = ("bad_when", "good_when", "reference", "metric", "symptom", "alternatives")
_REPORT_SUFFIXES = (".md", ".markdown", ".txt", ".html", ".htm", ".eml")


def read_job(flags: JobFlags, **fixed: Any) -> dict[str, Any]:
    """As a client takes it."""
    source = str(flags.job_file or "The job")
    fields: dict[str, Any] = {}
    is_report = flags.job_file is not None and _is_report(flags.job_file)
    for key, value in (
        _from_report(flags) if is_report else read_toml(flags.job_file) if flags.job_file else {}
    ).items():
        if fields.setdefault(tidy_key(key), value) is not value:
            raise InputError(f"{source}: '{tidy_key(key)}' is given twice; keep one.")
    quoted = fields.pop("files", {}) if is_report else {}
    if flags.command or flags.run or flags.reference:  # they are no guess, and no guess takes their place
        fields.pop("drafted", None)
        fields.pop("alternatives", None)
    if is_report and (flags.reference or flags.bad_output or flags.good_output or flags.any_failure):
        fields = {name: value for name, value in fields.items() if name not in _DRAFTED_CHECKS}

    fields |= {name: value for name in _PLAIN_FLAGS if (value := getattr(flags, name)) not in (None, [])}
    rules: list[dict[str, Any]] = [{"output": flags.bad_output}] if flags.bad_output else []
    if flags.any_failure:
        rules += [{"failed": True}, {"timed_out": True}]
    if rules:
        fields["bad_when"] = rules
    if flags.good_output:
        fields["good_when"] = {"output": flags.good_output}
    _apply_settings(fields, flags.set_ or [])
    if "command" not in fields and not flags.job_file:
        raise InputError("There is no reproducer; give --command, or a job file.")

    listed = fields.get("files", [])
    listed = listed if isinstance(listed, list) else [listed]
    if not all(isinstance(name, str) and name.strip() for name in listed):
        raise InputError(f"{source}: 'files' must be a list of file names.")
    folder = flags.job_file.parent if flags.job_file else Path()
    paths = [(folder, Path(name.strip())) for name in listed] + [(Path(), path) for path in flags.file or []]
    fields |= {name: value for name, value in fixed.items() if value is not None}
    job = Submission.read(fields | {"files": quoted | _read_files(paths)}, source)
    return job.model_dump(mode="json", exclude={"files"}, exclude_unset=True) | {"files": job.files}


def read_changes(settings: Sequence[str] | None, **fields: Any) -> dict[str, Any]:
    """To a job that goes on from another."""
    from app.jobs.resuming import Changes  # it takes a while to import

    _apply_settings(fields, settings or [])
    if fixed := sorted(fields.keys() - Changes.model_fields.keys()):
        raise InputError(f"'{fixed[0]}' cannot change in a job that inherits evidence; start a new one with `run`.")
    return Changes.read(fields, "The changes").model_dump(mode="json", exclude_unset=True, exclude_none=True)


def _is_report(path: Path) -> bool:
    """A job file may have any name."""
    if str(path) == "-" or path.parts[:1] in (("https:",), ("http:",)):
        return True
    try:
        return path.suffix.lower() != ".toml" and not read_toml(path)
    except InputError:
        return path.suffix.lower() in _REPORT_SUFFIXES


def _from_report(flags: JobFlags) -> dict[str, Any]:
    from culprit.drafting import job_in_report  # reading reports takes a while to import

    given = re.sub(r"^(https?:)/", r"\1//", str(flags.job_file))
    return job_in_report(given, flags.title or "", offline=flags.offline, has_command=bool(flags.command))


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


def _read_files(paths: Sequence[tuple[Path, Path]]) -> dict[str, bytes]:
    found: dict[str, Path] = {}
    for name, path in (entry for folder, given in paths for entry in _expand(folder, given)):
        if not found.setdefault(name, path).samefile(path):
            raise InputError(f"{found[name]} and {path} would both be called {name}; rename one.")
        if len(found) > MAX_FILES:
            raise InputError(f"The job has more than {MAX_FILES} files; send them as one archive.")
    if sum(path.stat().st_size for path in found.values()) > MAX_FILE_BYTES:
        raise InputError(f"The job's files exceed {MAX_FILE_BYTES >> 20} MiB; reduce or compress them.")
    return {name: path.read_bytes() for name, path in found.items()}


def _expand(folder: Path, given: Path) -> Iterator[tuple[str, Path]]:
    """A path below the folder keeps its place in the job. Any other is known by its last part."""
    given = Path(os.path.expanduser(given))  # noqa: PTH111 - Path's own raises for an unknown user
    path = folder / given
    name = Path(path.resolve().name if given.name in ("", "..") else given.name)
    if not (given.is_absolute() or ".." in given.parts):
        name = given
    if path.is_dir():
        inside = (file for file in path.rglob("*") if file.is_file() and ".git" not in file.relative_to(path).parts)
        yield from ((str(name / file.relative_to(path)), file) for file in inside)
    elif path.is_file():
        yield str(name), path
    else:
        raise InputError(f"The file {path} does not exist; check its name and its folder.")
