"""Puts each error at the field that it is about."""

import re
from collections.abc import Collection, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from app.model.revisions import release_in
from app.model.value import explain
from app.web.controls import FIELD_OF_KEY, in_page_words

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


def field_at_fault(message: str, values: Mapping[str, str], files: Collection[str] = ()) -> str:
    """The field whose key or text a message names first, or "" for none."""
    if any(message.startswith(f"{name} ") for name in files):
        return "files"
    owners = {"The commands": "command", "Nothing is newer": "good"}
    for step in ("control", "reference", "run", "command"):  # flags and programs, but no words of plain English
        owners |= {word: step for word in re.findall(r"[\w=./+-]+", values.get(step, "")) if re.search(r"\D[-_]", word)}
    for name in ("project", "bad", "good"):
        if text := values.get(name, "").strip():
            owners |= {f"'{text}'": name, f"({text})": name, f"after {text}": name}
            owners |= {f"release {release}": name for release in (text, _release(text)) if release}
    owners |= {f"'{key}'": field for key, field in FIELD_OF_KEY.items() if values.get(field, "").strip()}
    owners |= {f"'{key}'": "more" for key in re.findall(r"^\W*(\w+)", values.get("more", ""), re.MULTILINE)}
    named = (re.search(rf"(?<![\w.-]){re.escape(word)}(?!\.?[\w-])", message) for word in owners if word in message)
    first = min(filter(None, named), key=re.Match.start, default=None)
    return owners[first[0]] if first else ""


def _release(text: str) -> str | None:
    try:
        return release_in(text)
    except ValueError:
        return None


def _at_field(problem: Mapping[str, Any], values: Mapping[str, str]) -> tuple[str, str]:
    place = [part for part in problem["loc"] if isinstance(part, str)]
    if not place:
        message = explain(problem)
        return field_at_fault(message, values) or "more", message[0].upper() + message[1:]
    field = FIELD_OF_KEY.get(".".join(place[:2])) or FIELD_OF_KEY.get(place[0], place[0])
    if problem["type"] == "missing" and place == ["command"]:
        return "command", "The command is missing; give the one that shows the failure."
    if field != "files" and not values.get(field, "").strip():
        return "more", explain(problem)
    message = explain({**problem, "loc": ()})
    return field, message[0].upper() + message[1:]
