"""The folder that a user names with --save."""

import shlex
from collections.abc import Callable, Mapping
from pathlib import Path

from app.archives import files_in_archive
from app.errors import InputError
from app.model.result import JobResult
from app.model.submission import MAX_FILE_BYTES, file_name
from app.report.export import JOB_FILE, REDUCED
from culprit.terminal import say


def require_empty(folder: Path | None) -> None:
    if folder and folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is in use; give --save a new or empty folder.")


def save_files(files: Mapping[str, bytes], folder: Path) -> None:
    for name, content in files.items():
        (path := folder / file_name(name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        if content.startswith(b"#!"):
            path.chmod(0o755)


def save_archive(packed: bytes, folder: Path) -> list[str]:
    """One that Culprit has made. Returns the names of its files."""
    save_files(files := dict(files_in_archive(packed, 2 * MAX_FILE_BYTES)), folder)
    return list(files)


def save_answer(job: JobResult, artifact: Callable[[str], bytes], folder: Path | None) -> None:
    """The IR around the pass, or the smaller job."""
    if job.reduction and job.reduction.files and folder:
        save_archive(artifact(REDUCED), folder)
        say(f"Saved. Run it with: culprit run {shlex.quote(str(folder / JOB_FILE))}")
    elif job.explanation and (names := job.explanation.files):
        if folder:
            save_files({name: artifact(name) for name in names}, folder)
        say(f"Saved {' and '.join(names)} in {folder}." if folder else "To get the IR, add --save FOLDER.")
