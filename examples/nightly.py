"""For a CI run that has gone red: finds the commit behind each failing lit test, and comments on the red commit.

    python nightly.py GREEN RED LIT_LOG

It needs CULPRIT_URL and CULPRIT_TOKEN. With GITHUB_TOKEN and GITHUB_REPOSITORY it posts what it prints.
"""

import argparse
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import httpx

from culprit.client import Client, ClientError, Json

FAILED = re.compile(r"\b(?:FAIL|XPASS|TIMEOUT): (\S.* :: .+?) \(\d+ of \d+")
KNOWN_SUITE = re.compile(r"(LLVM|Clang|MLIR|libomptarget) :: ")
MOST_TESTS, MOST_JOBS = 200, 5


def bisections(culprit: Client, tests: list[str], green: str, red: str, project: str) -> Iterator[Json]:
    """One job answers for all tests that one commit broke. Those that still passed there get the next."""
    for number in range(MOST_JOBS):
        # With the key, a CI run that is started again follows the same jobs.
        key = f"nightly/{project}/{green}/{red}/{number}"
        started = culprit.submit(lit=tests, good=green, bad=red, project=project, idempotency_key=key)
        yield (job := culprit.wait(started["id"], brief=True))
        left = job["conclusion"]["other_tests"] if job["conclusion"] else []
        if not (tests := [test for test in tests if test.rpartition(" :: ")[2] in left]):
            return
        green = job["conclusion"]["good"]


def comment_on(commit: str, text: str) -> None:
    api, repository = os.environ.get("GITHUB_API_URL", "https://api.github.com"), os.environ["GITHUB_REPOSITORY"]
    headers = {"Authorization": f"Bearer {os.environ['GITHUB_TOKEN']}"}
    address = f"{api}/repos/{repository}/commits/{commit}/comments"
    httpx.post(address, json={"body": text}, headers=headers, timeout=60).raise_for_status()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("green", help="The hash of the last commit that passed.")
    parser.add_argument("red", help="The hash of the one that failed.")
    parser.add_argument("log", type=Path, help="What lit printed there.")
    parser.add_argument("--project", default="llvm", help="The repository's name in the server's configuration.")
    given = parser.parse_args()
    failed = sorted({*FAILED.findall(given.log.read_text(encoding="utf-8", errors="replace"))})
    if not (tests := [*filter(KNOWN_SUITE.match, failed)][:MOST_TESTS]):
        sys.exit(f"{given.log} names no failing test of llvm, clang, mlir or offload, so there is nothing to bisect.")
    with Client() as culprit:
        jobs = [*bisections(culprit, tests, given.green, given.red, given.project)]
        parts = [culprit.report(job["id"]) for job in jobs]
    if len(tests) < len(failed):
        parts.append(
            f"Not bisected: {len(failed) - len(tests)} more, of other suites or beyond the first {MOST_TESTS}."
        )
    print(text := "\n".join(parts), flush=True)
    if os.environ.get("GITHUB_TOKEN"):
        comment_on(given.red, text)
    return int(not all(job["conclusion"] and job["conclusion"]["commit"] for job in jobs))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (ClientError, httpx.HTTPError, OSError) as error:
        sys.exit(f"error: {error}")
