"""Changing the user's own verdicts, and refusing those that no search could use."""

from collections.abc import Callable, Iterable, Mapping
from itertools import product
from typing import Annotated, Literal

from app.errors import InputError
from app.model.history import Line
from app.model.spec import Overrule
from app.model.value import AnyCase

OverruleChange = Annotated[Literal["good", "bad", "skip", "withdraw"], AnyCase]
_SHORTEST_HASH = 7


def changed_overrules(
    held: Mapping[str, Overrule], changes: Mapping[str, OverruleChange], line: Line | None
) -> dict[str, Overrule]:
    """With the `line` that will be searched, a hash that is not on it is refused."""
    overrules = dict(held)
    for text, verdict in changes.items():
        name = _full_name(text, overrules) or _full_name(text, line.commits if line else ()) or text
        if verdict == "withdraw":
            if overrules.pop(name, None) is None:
                given = ", ".join(other[:12] for other in held) or "no commit"
                raise InputError(
                    f"You gave no verdict on {text[:40]} to withdraw; the job has yours on {given}.", "overrule"
                )
        elif line and len(name) == 40 and _is_hash(name) and name not in line.position:
            raise InputError(
                f"{name[:12]} is not among the commits that the job searches; overrule one that is.", "overrule"
            )
        else:
            overrules[name] = verdict
    return overrules


def check_overrules(
    overrules: Mapping[str, Overrule], good: str | None, bad: str | None, on_bad_side: Callable[[str, str], bool]
) -> None:
    """`on_bad_side(a, b)` says whether commit a lies on the bad side of commit b."""
    for end, name, opposite in ((good, "good", "bad"), (bad, "bad", "good")):
        if end and overrules.get(end) == opposite:
            raise InputError(
                f"{end[:12]} is the {name} end, and cannot be overruled; give another '{name}' instead.", "overrule"
            )
    goods, bads = ([commit for commit in overrules if overrules[commit] == verdict] for verdict in ("good", "bad"))
    for passing, failing in product(goods, bads):
        if on_bad_side(passing, failing):
            raise InputError(
                f"{passing[:12]} is overruled as good and {failing[:12]} as bad, in the wrong order; "
                "withdraw one of the two verdicts.",
                "overrule",
            )


def _full_name(text: str, names: Iterable[str]) -> str | None:
    """The one of the names that stands for the same commit."""
    wanted = text.lower()
    if not _is_hash(wanted):
        return next((name for name in names if name.lower() == wanted), None)
    found = [name for name in names if name.startswith(wanted) or (wanted.startswith(name) and _is_hash(name))]
    return found[0] if len(found) == 1 else None


def _is_hash(text: str) -> bool:
    return len(text) >= _SHORTEST_HASH and not text.strip("0123456789abcdef")
