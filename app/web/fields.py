"""Between the form's fields and a job. What has no field of its own is written as TOML in `more`."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from typing import Any

import tomli_w

from app.model.value import tidy_key
from app.web.controls import BUDGETS
from app.web.errors import FieldError

_TEXTS = (
    "title", "project", "good", "bad", "find", "stop_after", "command", "run", "reference", "control", "timeout",
    "slack_channel",
)  # fmt: skip
_LISTS = ("gpu", "suspects", "versions")
_BUILD_LISTS = ("tools", "backends", "revert", "cherry_pick")
_ANY_FAILURE = [{"failed": True}, {"timed_out": True}]
_SOURCE = {"git": "repository", "revision": "revision"}
# By a switch and its position, the fields that the form then hides.
_HIDDEN = {
    ("kind", "files"): ("repository", "revision", "lit"),
    ("kind", "git"): ("lit",),
    ("kind", "lit"): ("repository", "revision", "command", "run"),
    ("stop_after", "suspect"): ("versions", "build_releases"),
    ("stop_after", "commit"): ("versions", "build_releases"),
}
_NEEDED = {
    "git": ("repository", "The repository is missing; give its URL."),
    "lit": ("lit", "No test is named; give its path, or lit's line about it."),
}
# A check, with the fields that it cannot stand beside.
_RIVALS = {
    "bad_when": {"bad_when", "reference"},
    "good_when": {"good_when", "reference"},
    "metric": {"bad_when", "good_when", "reference"},
}


def job_from(values: Mapping[str, str]) -> dict[str, Any]:
    """A job as a job file would have it, not yet checked."""
    hidden = {name for (switch, place), names in _HIDDEN.items() if values.get(switch) == place for name in names}
    job = _from_own_fields({name: text for name, text in values.items() if name not in hidden})
    more, filled_in = (_read_more(values.get(name, "")) for name in ("more", "filled_more"))
    if (needed := _NEEDED.get(values.get("kind", ""))) and not values.get(needed[0], "").strip():
        raise FieldError(dict([needed]))
    for check, rivals in _RIVALS.items():  # what the form filled in by itself gives way to the user's own
        if rivals & job.keys() and check in filled_in and more.get(check) == filled_in[check]:
            del more[check]
    if "files" in map(tidy_key, more):
        raise FieldError({"more": "Files cannot be named here; attach them under Files."})
    _merge(job, more)
    return job


def budget_from(values: Mapping[str, str]) -> dict[str, str]:
    return _filled({name: values.get(name, "").strip() for name in BUDGETS})


def values_from(job: Mapping[str, Any]) -> dict[str, str]:
    """The fields from which `job_from` gives this job back."""
    rest = {key: value for key, value in job.items() if value not in (None, []) and key != "files"}
    build, budget = dict(rest.pop("build", {})), dict(rest.pop("budget", {}))
    source, tests = rest.pop("source", {}), rest.pop("lit", [])
    if tests:  # its steps follow from them
        rest = {key: value for key, value in rest.items() if key not in ("command", "run")}
    values = {name: _as_text(rest.pop(name)) for name in (*_TEXTS, *_lists_of_words(rest, _LISTS)) if name in rest}
    values |= {name: _as_text(build.pop(name)) for name in _lists_of_words(build, _BUILD_LISTS)}
    values |= {name: _as_text(budget.pop(name)) for name in BUDGETS if name in budget}
    values |= _filled({name: source.get(key) for key, name in _SOURCE.items()} | {"lit": "\n".join(tests)})
    values["kind"] = "lit" if tests else "git" if source else "files"
    if rest.pop("build_releases", False):
        values["build_releases"] = "on"
    if build.pop("assertions", True) is False:
        values["no_assertions"] = "on"
    for side in ("bad", "good"):
        rules = _as_list(rest.get(f"{side}_when", []))
        fields = {
            f"{side}_output": "\n".join(pattern for rule in rules for pattern in _as_list(rule.get("output", []))),
            f"{side}_exit_codes": _as_text([code for rule in rules for code in _as_list(rule.get("exit_codes", []))]),
            "any_failure": "on" if rules[-2:] == _ANY_FAILURE else "",
        }
        if rules and _from_own_fields(fields) == {f"{side}_when": rules}:
            values |= {name: text for name, text in fields.items() if text}
            del rest[f"{side}_when"]
    more = tomli_w.dumps(rest | _filled({"build": build, "budget": budget})).rstrip()
    return values | {"more": more, "filled_more": more}


def _lists_of_words(table: Mapping[str, Any], names: Sequence[str]) -> list[str]:
    """A field parts its items at spaces, so a date with its time cannot stand there."""
    return [name for name in names if name in table and not any(" " in item for item in _as_list(table[name]))]


def _merge(job: dict[str, Any], more: Mapping[str, Any], table: str = "") -> None:
    for written, value in more.items():
        key = tidy_key(written)
        if not table and key in ("build", "budget") and isinstance(value, dict) and isinstance(job.get(key), dict):
            _merge(job[key], value, f"{key}.")
        elif job.setdefault(key, value) != value:
            raise FieldError({"more": f"'{table}{key}' is also set above; keep one."})


def _from_own_fields(values: Mapping[str, str]) -> dict[str, Any]:
    def words(name: str) -> list[str]:
        return values.get(name, "").replace(",", " ").split()

    def lines(name: str) -> list[str]:
        """Spaces at a pattern's ends are part of it."""
        return [line for line in re.split(r"\r?\n", values.get(name, "")) if line.strip()]

    codes = [int(word) if re.fullmatch(r"[0-9]{1,9}", word) else word for word in words("bad_exit_codes")]
    bad = _filled({"exit_codes": codes, "output": lines("bad_output")})
    build = _filled({name: words(name) for name in _BUILD_LISTS})
    job = {
        **{name: values.get(name, "").strip() for name in _TEXTS},
        **{name: words(name) for name in _LISTS},
        "lit": lines("lit"),
        "build_releases": bool(values.get("build_releases")),
        "source": _filled({key: values.get(name, "").strip() for key, name in _SOURCE.items()}),
        "bad_when": ([bad] if bad else []) + (_ANY_FAILURE if values.get("any_failure") else []),
        "good_when": [{"output": good}] if (good := lines("good_output")) else [],
        "build": build | ({"assertions": False} if values.get("no_assertions") else {}),
        "budget": budget_from(values),
    }
    if job["find"] == "regression":  # it always has a value, and one that is given counts against a crash script's own
        del job["find"]
    return _filled(job)


def _read_more(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        place = re.search(r"at (line \d+|end)", str(error))
        where = f" at {place[1].replace('end', 'its end')}" if place else ""
        advice = "write each key once, as key = value, with text and patterns in single quotes"
        raise FieldError({"more": f"This is not valid TOML{where}; {advice}."}) from None


def _filled(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _as_text(value: Any) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else " ".join(map(str, _as_list(value)))
