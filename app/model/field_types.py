"""The types of a job's fields. Each checks what a user wrote, and says what is wrong with it."""

import re
from datetime import date
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema

from app.model.builds.tools import BACKENDS, TOOLS
from app.model.patterns import per_line
from app.model.revisions import parse_revision
from app.model.value import AnyCase, OneOrMany


def _no_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("holds a NUL character; remove it")
    return text


def _pattern(text: Any) -> Any:
    # Checked before pydantic strips it: a space at either end is part of a pattern.
    if not isinstance(text, str) or not 0 < len(text) <= 2000:
        raise ValueError("a pattern must be text of 1 to 2000 characters")
    per_line(_no_nul(text))
    return text


def _revision(text: str) -> str:
    parse_revision(text)
    return text


def blank_is_absent(given: Any) -> Any:
    return None if isinstance(given, str) and not given.strip() else given


def _one_of(known: list[str], what: str) -> AfterValidator:
    def check(name: str) -> str:
        for candidate in known:
            if candidate.lower() == name.lower():
                return candidate
        raise ValueError(f"{name!r} is not {what}; choose from {', '.join(sorted(known))}")

    return AfterValidator(check)


def _shaped(pattern: str, problem: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(problem)
        return text

    return AfterValidator(check)


def _gpu(name: str) -> str:
    if not re.fullmatch(r"nvidia|amd|sm_\d{2,3}[af]?|gfx[0-9a-f]{3,4}", name):
        raise ValueError(f"{name!r} is not a GPU; give an architecture such as sm_80 or gfx90a, or nvidia or amd")
    return name


def _architecture(name: str) -> str:
    if _gpu(name) in ("nvidia", "amd"):
        raise ValueError(f"{name!r} is not an architecture; give one such as sm_80 or gfx90a")
    return name


Text = Annotated[str, AfterValidator(_no_nul)]
Script = Annotated[Text, Field(min_length=1, max_length=65_536), AfterValidator(lambda s: s.replace("\r\n", "\n"))]
Pattern = Annotated[Any, AfterValidator(_pattern), WithJsonSchema({"type": "string"})]
RevisionText = Annotated[
    Text,
    Field(max_length=2000),
    AfterValidator(_revision),
    BeforeValidator(lambda given: given.isoformat() if isinstance(given, date) else given),  # TOML has bare dates
]
Blankable = BeforeValidator(blank_is_absent)
Revisions = Annotated[tuple[RevisionText, ...], OneOrMany, Blankable, Field(max_length=10)]
_CHANNEL, _URL = r"^#?[\w.-]{1,80}$", r"^https?://\S+$"
Channel = Annotated[
    str,
    Field(json_schema_extra={"pattern": _CHANNEL}),
    _shaped(_CHANNEL, "this is not a channel's name; write it as #bisections, without spaces"),
]
Url = Annotated[
    Text,
    Field(max_length=2000, json_schema_extra={"pattern": _URL}),
    _shaped(_URL, "this is not a URL; start it with https://, and leave out spaces"),
]
GitRevision = Annotated[
    Text, _shaped(r"\w[\w./+@-]{0,200}", "this is not a branch, tag or commit; check it for stray characters")
]
Tool = Annotated[str, _one_of([*TOOLS], "an LLVM tool")]
Backend = Annotated[str, _one_of([*BACKENDS], "a back end")]
GpuName = Annotated[str, AnyCase, AfterValidator(_gpu)]
Architecture = Annotated[str, AnyCase, AfterValidator(_architecture)]
