"""Puts each error at the field that it is about."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from app.errors import InputError
from app.jobs.checking import MistakesError
from app.model.reproducers.kinds import KINDS_IN_WORDS
from app.model.value import explain, field_of
from app.web.controls import control_of, in_page_words

Model = TypeVar("Model", bound=BaseModel)


class FieldError(Exception):
    """A sentence for each field, or under "" for the whole form."""

    def __init__(self, errors: Mapping[str, str]) -> None:
        super().__init__(errors)
        # Under Other settings, the user writes a job file's keys.
        self.errors = {field: text if field == "more" else in_page_words(text) for field, text in errors.items()}


def checked(model: type[Model], given: Mapping[str, Any], values: Mapping[str, str]) -> Model:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        problems = [_at_field(problem, values) for problem in error.errors()]
        raise FieldError(dict(reversed(problems))) from None


def at_controls(error: InputError, values: Mapping[str, str]) -> FieldError:
    mistakes = error.mistakes if isinstance(error, MistakesError) else [error]
    return FieldError({_control(each.field, values): str(each) for each in reversed(mistakes)})


def _control(key: str | None, values: Mapping[str, str]) -> str:
    """A key may also be set under Other settings."""
    control = control_of(key)
    is_elsewhere = control not in ("", "files") and not values.get(control, "").strip()
    return "more" if is_elsewhere and str(key).partition(".")[0] in values.get("more", "") else control


def _at_field(problem: Mapping[str, Any], values: Mapping[str, str]) -> tuple[str, str]:
    control = _control(field_of(problem), values)
    if problem["type"] == "missing" and problem["loc"] == ("command",):
        unknown = f" The files hold no {KINDS_IN_WORDS}." if values.get("file_list", "[]") != "[]" else ""
        return "command", f"The command is missing; give the one that shows the failure.{unknown}"
    message = explain(problem if control in ("", "more") else {**problem, "loc": ()})
    return control, message[0].upper() + message[1:]
