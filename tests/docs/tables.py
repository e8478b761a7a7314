"""Rewrites the manual's tables of job fields, flags and settings from the code: python -m tests.docs.tables"""

import inspect
import json
import re
from collections import Counter
from dataclasses import fields
from pathlib import Path
from typing import get_args, get_origin

from pydantic import BaseModel
from pydantic_core import to_jsonable_python
from typer.main import get_command

import app.application  # noqa: F401
import workers.node  # noqa: F401  (these two import every class of settings)
from app.config import Config
from app.model.submission import Submission
from app.settings import Environment
from culprit.cli import cli
from culprit.commands.flags import JobFlags

ROOT = Path(__file__).parents[2]
COMMAND = "python -m tests.docs.tables"
_BLOCK = re.compile(rf"(?s)(<!-- {COMMAND} writes this\. -->\n).*?(<!-- end -->)")
_SHARED_BY = 3


class UndescribedError(Exception):
    pass


def described(name, text):
    if not text:
        raise UndescribedError(f"{name} has no description; give it a docstring, or a flag its `help`.")
    return " ".join(text.split())


def table(header, rows):
    lines = [" | ".join(cell.replace("|", r"\|") for cell in row) for row in [header, ["---"] * len(header), *rows]]
    return "".join(f"| {line} |\n" for line in lines)


def default_of(field):
    if field.is_required():
        return "required"
    if field.default_factory or isinstance(field.default, BaseModel) or field.default in (None, "", (), {}):
        return ""
    return f"`{json.dumps(to_jsonable_python(field.default))}`"


def model_in(annotation):
    if inspect.isclass(annotation) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(model_in, get_args(annotation))), None)


def keys(model, prefix, listed):
    """A table of keys is spelled out where it first appears. `listed` says where that was."""
    for name, field in model.model_fields.items():
        key, inner = prefix + name, model_in(field.annotation)
        meaning = described(key, field.description)
        if inner in listed:
            yield f"`{key}`", "", f"{meaning} It has the keys of `{listed[inner]}`."
            continue
        yield f"`{key}`", default_of(field), meaning
        if inner:
            listed[inner] = key
            yield from keys(inner, f"{key}.NAME." if get_origin(field.annotation) is dict else f"{key}.", listed)


def keys_table(model, listed=None):
    return table(["Key", "Default", "Meaning"], keys(model, "", listed or {}))


def with_subclasses(model):
    return [model, *(each for subclass in model.__subclasses__() for each in with_subclasses(subclass))]


def variables_table():
    found = {
        f"CULPRIT_{name.upper()}": field
        for model in with_subclasses(Environment)
        for name, field in model.model_fields.items()
    }
    rows = (
        (f"`{name}`", default_of(field).replace('"', ""), described(name, field.description))
        for name, field in sorted(found.items())
    )
    return table(["Variable", "Default", "Meaning"], rows)


def commands(command, name):
    if not hasattr(command, "commands"):
        yield name, command
    for word, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, f"{name} {word}")


def flag_row(flag):
    if flag.param_type_name == "argument":
        return f"`{flag.metavar}`", described(flag.name, flag.help)
    value = "" if flag.is_flag else f" {flag.metavar or flag.opts[0].lstrip('-').upper()}"
    default = f" By default `{flag.default}`." if flag.default else ""
    return f"`{', '.join(flag.opts)}{value}`", described(flag.opts[0], flag.help) + default


def commands_text():
    """Flags that several commands share are listed once."""
    found = dict(commands(get_command(cli), "culprit"))
    of_a_job = {field.name for field in fields(JobFlags)}
    job_rows = [flag_row(flag) for flag in found["culprit run"].params if flag.name in of_a_job]
    uses = Counter(flag_row(flag) for command in found.values() for flag in command.params)
    shared = [row for row, count in uses.items() if count >= _SHARED_BY and row not in job_rows]
    parts = []
    for name, command in found.items():
        rows = [*map(flag_row, command.params)]
        takes = []
        if set(job_rows) <= set(rows):
            takes, rows = ["the [job flags](#job-flags)"], [row for row in rows if row not in job_rows]
        takes += [re.sub(" .*", "`", row[0]) for row in rows if row in shared]
        parts.append(f"### {name}\n")
        parts.append(described(name, command.help) + (f"\nTakes {', '.join(takes)}.\n" if takes else "\n"))
        if own := [row for row in rows if row not in shared]:
            parts.append(table(["Argument", "Meaning"], own))
    parts += ["## Job flags\n", table(["Argument", "Meaning"], job_rows)]
    return "\n".join([*parts, "## Shared arguments\n", table(["Argument", "Meaning"], shared)])


def pages():
    """Each page that has generated tables, with the text that it should have."""
    build_keys = {model_in(Submission.model_fields["build"].annotation): "build"}
    for name, blocks in {
        "job.md": [keys_table(Submission)],
        "commands.md": [commands_text()],
        "configuration.md": [variables_table(), keys_table(Config, build_keys)],
    }.items():
        path = ROOT / "docs" / "reference" / name
        pieces = _BLOCK.split(path.read_text())
        for place, block in zip(range(1, len(pieces), 3), blocks, strict=True):
            pieces[place] += f"\n{block}\n"
        yield path, "".join(pieces)


if __name__ == "__main__":
    for page, text in pages():
        page.write_text(text)
