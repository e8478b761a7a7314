"""Reads a form that was sent: its fields, and its files."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Depends, Request
from pydantic import TypeAdapter, ValidationError
from starlette.datastructures import FormData, UploadFile

from app.api.body_limit import MAX_BODY_BYTES
from app.jobs.service import Service
from app.jobs.submission import files_of, find_job
from app.model.submission import MAX_FILES
from app.web.errors import FieldError
from app.web.prefill import FormFile

_FILE_LIST = TypeAdapter(list[FormFile])


async def _sent(request: Request) -> AsyncIterator[FormData]:
    # Each field has a limit of its own, whose error can stand at that field.
    async with request.form(max_files=MAX_FILES, max_part_size=MAX_BODY_BYTES) as form:
        yield form


Sent = Annotated[FormData, Depends(_sent)]


def values_in(form: FormData) -> dict[str, str]:
    return {name: value for name, value in form.items() if isinstance(value, str)}


def files_in(service: Service, form: FormData) -> dict[str, bytes]:
    """`file_list` names the files. Each is kept from the earlier job, or else is the next upload."""
    values, kept = values_in(form), {}
    uploads = (upload.file for upload in form.getlist("file") if isinstance(upload, UploadFile))
    if values.get("earlier"):
        with service.db.read() as session:
            kept = files_of(session, find_job(session, values["earlier"]).id)
    files: dict[str, bytes] = {}
    try:
        for file in _FILE_LIST.validate_json(values.get("file_list", "[]")):
            if not file.name:
                raise FieldError({"files": "A file has no name; give it the one that the command uses."})
            if file.name in files:
                raise FieldError({"files": f"Two files are called {file.name}; rename or remove one."})
            files[file.name] = kept[file.kept] if file.kept else next(uploads).read()
    except (ValidationError, KeyError, StopIteration):
        raise FieldError({"files": "The files did not all arrive; remove them, and attach them again."}) from None
    return files
