"""The folder that a user names with --save."""

from collections.abc import Mapping
from pathlib import Path

from app.errors import InputError
from app.model.spec import file_name


def require_empty(folder: Path | None) -> None:
    if folder and folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is in use; give --save a new or empty folder.")


def save_files(files: Mapping[str, bytes], folder: Path) -> None:
    for name, content in files.items():
        (path := folder / file_name(name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        if content.startswith(b"#!"):
            path.chmod(0o755)
