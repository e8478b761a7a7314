"""Small reports that each stand for a way to go wrong, on the real releases: `python -m benchmarks.pitfalls [NAME...]`.

The tests run the same cases on one compiler that poses as each release.
"""

import sys

from benchmarks.reports import answer_to
from tests.support.pitfalls import CASES, faults_of_answer, faults_of_draft, load


def main(names: list[str]) -> int:
    failed = 0
    for name in names or CASES:
        expected, draft = load(name)
        answer = answer_to(CASES[name] / "report.md", expected["title"])
        faults = [*faults_of_draft(expected, draft), *faults_of_answer(expected, answer["releases"], answer["summary"])]
        letters = "".join(release["verdict"][0] for release in answer["releases"])
        print(f"{name:26} {letters:12} {'; '.join(faults) or 'passes':8} {answer['summary']}", flush=True)
        failed += bool(faults)
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
