"""Why a job's input is not reduced."""

from typing import Literal, NamedTuple


class Objection(NamedTuple):
    why: Literal[
        "passes", "fails_on_good", "undefined", "unguarded", "nothing_right", "no_input", "flaky", "metric", "reducers"
    ]  # fmt: skip
    detail: str = ""
