"""Tries each kind of job on each prebuilt release, and prints a table: `python -m benchmarks.toolchains`.

That installs them all, which takes many GB.
"""

import sys
import tomllib
from pathlib import Path

from culprit.connecting import open_client

MARKS = {"good": "yes", None: "-"}


def main() -> None:
    rows = {}
    with open_client(remote=False) as client:
        for kind, fields in tomllib.loads(Path(__file__).with_suffix(".toml").read_text()).items():
            releases = client.wait(client.submit(title=kind, stop_after="releases", **fields)["id"])["releases"]
            rows[kind] = {
                int(each["version"].partition(".")[0]): each["verdict"] for each in releases if "." in each["version"]
            }
            for each in (each for each in releases if each["verdict"] != "good"):
                print(f"{kind}, {each['version']}: {each['reason']}", file=sys.stderr)
    majors = sorted({major for row in rows.values() for major in row})
    print("| |", " | ".join(map(str, majors)), "|\n|---|" + ":-:|" * len(majors))
    for kind, row in rows.items():
        print(f"| {kind} |", " | ".join(MARKS.get(row.get(major), "no") for major in majors), "|")


if __name__ == "__main__":
    main()
