"""Writing a job as TOML. JSON's strings, numbers and truth values are TOML's too."""

import json
import re
from collections.abc import Mapping
from typing import Any


def toml_of(job: Mapping[str, Any]) -> str:
    return "".join(f"{key} = {_value(value)}\n" for key, value in job.items())


def _value(value: Any) -> str:
    if isinstance(value, dict):
        keys = {key: key if re.fullmatch(r"[a-z_]+", key) else _value(key) for key in value}
        return "{ " + ", ".join(f"{keys[key]} = {_value(inner)}" for key, inner in value.items()) + " }"
    if isinstance(value, list) and len(value) > 2 and isinstance(value[0], dict):
        return "".join(["[\n", *(f"  {_value(table)},\n" for table in value), "]"])
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    return json.dumps(value, ensure_ascii=False)
