"""Base classes for the domain's values, and readable text for their errors."""

import re
from collections.abc import Mapping
from typing import Any, LiteralString, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator
from pydantic_core import PydanticCustomError

from app.errors import InputError

# By the types of pydantic's errors, whose own words are for programmers.
_DEMANDS = {
    r"int_\w+": "must be a whole number",
    r"float_\w+|finite_number": "must be a number",
    r"bool_\w+": "must be true or false",
    r"(string|bytes|path)_(type|unicode)": "must be text",
    r"(list|tuple)_type": "must be a list",
    r"(dict|model|model_attributes)_type": "must be a table of keys and values",
    "literal_error|enum": "must be {expected}",
    "greater_than": "must be more than {gt}",
    "greater_than_equal": "must be at least {ge}",
    "less_than": "must be less than {lt}",
    "less_than_equal": "must be at most {le}",
    "string_too_long": "is too long; shorten it to {max_length} characters",
    "too_long": "is too long; shorten it to {max_length} entries",
    "string_pattern_mismatch": "is not written in the expected form; check it for stray characters",
}
_UNUSABLE = "cannot be used as it is written; correct it"


class Value(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)


class UserInput(Value):
    """A value that people type: forgiving about case and spaces, strict about unknown keys."""

    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _tidy_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        tidy: dict[str, Any] = {}
        for key, value in given.items():
            if (name := tidy_key(key)) in tidy:
                raise ValueError(f"'{name}' is given twice; keep one")
            tidy[name] = value
        return cls.completed(tidy)

    @classmethod
    def completed(cls, given: dict[str, Any]) -> dict[str, Any]:
        """With the keys that follow from the others. None is checked yet."""
        return given

    @classmethod
    def read(cls, given: Any, source: str) -> Self:
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            problem = error.errors()[0]
            raise InputError(f"{source}: {explain(problem)}", field_of(problem)) from None


def tidy_key(key: object) -> str:
    return str(key).strip().lower().replace("-", "_")


def clash(field: str, message: LiteralString, **values: str) -> PydanticCustomError:
    """For a validator of several fields. The message names them itself."""
    return PydanticCustomError("clash", message, {"field": field, **values})


def field_of(error: Mapping[str, Any]) -> str | None:
    """The key at fault in one of pydantic's errors."""
    return ".".join(map(str, error["loc"])) or error.get("ctx", {}).get("field")


def explain(error: Mapping[str, Any]) -> str:
    """One sentence for one of pydantic's errors."""
    field = ".".join(str(part) for part in error["loc"] if isinstance(part, str))
    if error["type"] == "missing":
        return f"'{field}' is missing; add it."
    if error["type"] == "extra_forbidden":
        return f"'{field}' is not a known key; correct or remove it."
    if error["type"] in ("too_short", "string_too_short"):
        return f"'{field}' is empty; fill it in."
    if error["type"] == "too_long" and isinstance(error.get("input"), str):  # after a validator, text counts as a list
        error = {**error, "type": "string_too_long"}
    if error["type"] in ("value_error", "clash"):  # our own words
        message = error["msg"].removeprefix("Value error, ")
        return f"'{field}': {message[0].lower()}{message[1:]}." if field else f"{message[0].lower()}{message[1:]}."
    demand = next((words for kinds, words in _DEMANDS.items() if re.fullmatch(kinds, error["type"])), _UNUSABLE)
    limits = {name: f"{n:,.12g}" if isinstance(n, int | float) else n for name, n in error.get("ctx", {}).items()}
    return f"""{f"'{field}'" if field else "This"} {demand.format_map(limits)}."""


def _lower(given: Any) -> Any:
    return given.strip().lower() if isinstance(given, str) else given


def _as_list(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else [] if given is None else [given]


AnyCase = BeforeValidator(_lower)
OneOrMany = BeforeValidator(_as_list)
