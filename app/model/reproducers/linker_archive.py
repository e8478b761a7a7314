"""The archive that lld's --reproduce writes."""

import re
import shlex
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

# Each driver, by an option that only its links have. Any other is ELF's.
_DRIVERS = {"ld64.lld": r"^-arch ", "lld-link": r"(?i)^[/-]out:", "wasm-ld": r"^-m wasm|^--no-entry$"}


def linker_archive_job(files: Mapping[str, bytes]) -> dict[str, Any] | None:
    for response in (path for path in map(PurePosixPath, files) if path.name == "response.txt"):
        options = files[str(response)].decode(errors="replace")
        version = re.search(rb"LLD (\d+\.\d+\.\d+)(git)?", files.get(str(response.with_name("version.txt")), b""))
        driver = next((name for name, sign in _DRIVERS.items() if re.search(sign, options, re.MULTILINE)), None)
        if version or driver:
            job = {"command": f"cd {shlex.quote(str(response.parent))} && {driver or 'ld.lld'} @response.txt"}
            is_release = version and not version[2] and not version[1].endswith(b".0.0")
            return job | {"bad": version[1].decode()} if version and is_release else job
    return None
