"""A job together with its files."""

import base64
from pathlib import PurePosixPath
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    TypeAdapter,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    field_validator,
)

from app.model.field_types import blank_is_absent
from app.model.reproducers.kinds import job_for
from app.model.spec import JobSpec, with_defaults
from app.model.value import clash

MAX_FILES = 2000
MAX_FILE_BYTES = 128 << 20  # all of a job's files together
TOO_LARGE = f"exceed {MAX_FILE_BYTES >> 20} MiB; reduce them, or send them as a .tar.xz or .zip, which the job unpacks"


def file_name(name: str) -> str:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts or not path.parts or len(name.encode()) > 255 or not name.isprintable():
        raise ValueError(f"{name[:80]!r} is not a name inside the job's folder; use a short relative one without '..'")
    return str(path)


def _file_content(given: Any) -> Any:
    if isinstance(given, dict) and list(given) == ["base64"] and isinstance(given["base64"], str):
        try:
            return base64.b64decode(given["base64"], validate=True)
        except ValueError:
            raise ValueError("this is not base64; encode the file again, without line breaks") from None
    return given


_BINARY = {"type": "object", "properties": {"base64": {"type": "string"}}, "required": ["base64"]}
FileContent = Annotated[bytes, BeforeValidator(_file_content), WithJsonSchema({"anyOf": [{"type": "string"}, _BINARY]})]
Files = dict[Annotated[str, AfterValidator(file_name)], FileContent]
_FILES = TypeAdapter(Files)


class Submission(JobSpec):
    """A job with its files."""

    files: Annotated[Files, Field(max_length=MAX_FILES)] = {}
    """The input. In a job file: a list of files, folders and archives, relative to that file. In the API: a table from
    each name to its text, or to `{"base64": "..."}`."""

    @classmethod
    def completed(cls, given: dict[str, Any]) -> dict[str, Any]:
        given = super().completed(given)
        if blank_is_absent(given.get("command")):
            return given
        try:
            job = job_for(_FILES.validate_python(given.get("files", {}))) or {}
        except ValidationError:  # the field itself will say what is wrong
            return given
        except ValueError as error:
            raise clash("files", "{problem}", problem=str(error)) from None
        if given.get("good") or given.get("find") or given.get("versions"):  # the files' own version may lie outside
            job.pop("bad", None)
        return with_defaults(given, job)

    @field_validator("files", mode="wrap")
    @classmethod
    def _have_distinct_names(cls, given: Any, read: ValidatorFunctionWrapHandler) -> dict[str, bytes]:
        files: dict[str, bytes] = read(given)
        for name, content in given.items() if len(files) < len(given) else ():
            ((plain, data),) = read({name: content}).items()
            if files[plain] != data:
                raise ValueError(f"two different files are called {plain!r}; rename one")
        return files

    @field_validator("files")
    @classmethod
    def _fit_in_one_folder(cls, files: dict[str, bytes]) -> dict[str, bytes]:
        if sum(map(len, files.values())) > MAX_FILE_BYTES:
            largest = max(files, key=lambda name: len(files[name]))
            raise ValueError(f"with {largest} of {len(files[largest]) >> 20} MiB, they {TOO_LARGE}")
        if clashes := {str(folder) for name in files for folder in PurePosixPath(name).parents} & files.keys():
            raise ValueError(f"{min(clashes)!r} is both a file and a folder; rename one")
        return files

    @property
    def spec(self) -> JobSpec:
        return JobSpec.model_validate(self.model_dump(exclude={"files"}))
