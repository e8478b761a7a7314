"""`culprit releases` on real bugs with recorded verdicts: `python -m benchmarks.releases CASES [NAME...]`.

Each folder in CASES holds the input files and a case.json with `command`, `bad_when`, `good_when` (each with
`exit_codes`, `regex` and perhaps `unless`), `verdicts` by version, and `first_bad`.
"""

import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path
from statistics import median
from typing import Any

Case = dict[str, Any]


def with_rules(case: Case) -> list[str]:
    flags = []
    for name in ("bad_when", "good_when"):
        rule = case[name]
        fields = {"exit_codes": rule["exit_codes"], "output": rule["regex"] or [], "unless": rule.get("unless", [])}
        flags += ["--set", f"{name}={json.dumps(fields)}"]
    return flags


def bad_only(case: Case) -> list[str]:
    return ["--bad", case["first_bad"]]


def cases_in(arguments: list[str]) -> list[tuple[Path, Case]]:
    """The arguments are the folder of cases, and perhaps some names in it."""
    top, *names = arguments
    files = [Path(top, name, "case.json") for name in names] or sorted(Path(top).glob("*/case.json"))
    if not files or not all(map(Path.is_file, files)):
        sys.exit(f"Give a folder of cases, and only names that are in it: {top}")
    return [(file.parent, json.loads(file.read_text())) for file in files]


def job_flags(folder: Path, case: Case) -> list[str]:
    files = [f"--file={path.name}" for path in folder.iterdir() if path.name != "case.json"]
    return ["--command", case["command"], *files]


def verdicts_of(folder: Path, case: Case, flags: list[str]) -> dict[str, str]:
    versions = ",".join(case["verdicts"])
    arguments = ["--json", "--set=explain=false", "--versions", versions, *job_flags(folder, case), *flags]
    command = [sys.executable, "-m", "culprit", "releases", *arguments]
    output = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=False).stdout
    return {release["version"]: release["verdict"] for release in json.loads(output)["releases"]}


def _cpu_seconds() -> float:
    return os.times().children_user + os.times().children_system


def main(arguments: list[str]) -> int:
    cases = cases_in(arguments)
    modes = (with_rules, bad_only)
    totals: dict[str, Counter[str]] = {mode.__name__: Counter() for mode in modes}
    seconds = []
    print(f"{'':28}{'recorded':12}", *(f"{name:12}" for name in totals), "(a wrong verdict is a capital)", sep="")
    for folder, case in cases:
        recorded = case["verdicts"]
        print(f"{folder.name:28}{''.join(verdict[0] for verdict in recorded.values()):12}", end="")
        for mode in modes:
            before = _cpu_seconds()
            seen = verdicts_of(folder, case, mode(case))
            if mode is with_rules:
                seconds.append(_cpu_seconds() - before)
            wrong = {version for version in recorded if seen[version] != recorded[version]}
            # Calling a bad release good, or a good one bad, misleads a search. `other` only withholds a hint.
            reversed_ = sum({seen[version], recorded[version]} == {"good", "bad"} for version in wrong)
            totals[mode.__name__].update(verdicts=len(recorded) - len(wrong), cases=not wrong, reversed=reversed_)
            print(f"{''.join(seen[v][0].upper() if v in wrong else seen[v][0] for v in recorded):12}", end="")
        print(flush=True)
    print(json.dumps({"cases": len(cases), "median_cpu_seconds": round(median(seconds), 1), **totals}))
    return int(totals["with_rules"]["cases"] != len(cases))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]) if sys.argv[1:] else __doc__)
