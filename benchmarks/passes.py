"""`culprit explain` beside a plain script, on real bugs: `python -m benchmarks.passes CASES [NAME...]`.

CASES is as for benchmarks.releases. The script adds `-opt-bisect-limit` to the first tool, and halves its range.
It runs a miscompiled program up to eight times, since one of them reads an undefined value.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.releases import Case, cases_in, job_flags, with_rules

CULPRIT = [sys.executable, "-m", "culprit"]
_PASS = re.compile(r"(?m)^BISECT: running pass \(\d+\) (.*?) on ")


def by_script(folder: Path, case: Case) -> str | None:
    """It runs as a whole inside `culprit exec`, with the first bad release's tools."""

    def passes_if_bad(limit: int) -> list[str] | None:
        def limited(tool: re.Match[str]) -> str:
            return f"{tool[0]} {'-mllvm ' if 'clang' in tool[0] else ''}-opt-bisect-limit={limit} 2> >(tee log >&2)"

        command = re.sub(r"\b(clang\+\+|clang|opt|llc)(?= )", limited, case["command"], count=1)
        with tempfile.TemporaryDirectory() as work:
            shutil.copytree(folder, work, dirs_exist_ok=True)
            done = subprocess.run(["bash", "-c", f"exec 2>&1; {command}"], cwd=work, capture_output=True, text=True)
            ran, rule = _PASS.findall(Path(work, "log").read_text()), case["bad_when"]
        output = re.sub(r"(?m)^BISECT: .*\n", "", done.stdout)
        is_bad = done.returncode in rule["exit_codes"] and re.search(rule["regex"] or "", output, re.MULTILINE)
        return ran if is_bad and not re.search(rule.get("unless", "\0"), output, re.MULTILINE) else None

    def fails_at(limit: int) -> bool:
        return any(passes_if_bad(limit) is not None for _ in range(8 if case["kind"] == "miscompile" else 1))

    if not (ran := passes_if_bad(-1)) or fails_at(0):
        return None
    low, high = 0, len(ran)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if fails_at(middle) else (middle, high)
    return ran[high - 1]


def main(arguments: list[str]) -> int:
    if arguments[0] == "--script":
        ((folder, case),) = cases_in(arguments[1:3])
        print(json.dumps(by_script(folder, case)))
        return 0
    differing = 0
    for folder, case in cases_in(arguments):
        release, started = case["first_bad"], time.monotonic()
        asked = [*CULPRIT, "explain", "--json", "--on", release, *job_flags(folder, case), *with_rules(case)]
        found = json.loads(subprocess.run(asked, cwd=folder, capture_output=True).stdout)["explanation"]
        seconds = time.monotonic() - started
        script = [sys.executable, "-m", "benchmarks.passes", "--script", arguments[0], folder.name]
        expected = json.loads(subprocess.check_output([*CULPRIT, "exec", release, "--", *script]))
        differing += found["pass"] != expected
        agreement = "agrees" if found["pass"] == expected else f"THE SCRIPT FINDS {expected}"
        print(f"{folder.name:27} {seconds:3.0f} s  {agreement}  {found['summary']}  {found['opt'] or ''}", flush=True)
    return int(differing > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]) if sys.argv[1:] else __doc__)
