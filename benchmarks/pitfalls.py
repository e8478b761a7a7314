"""Small reports that each stand for a way to go wrong, on the real releases: `python -m benchmarks.pitfalls [NAME...]`.

The tests run the same cases on one compiler that poses as each release.
"""

import sys

from benchmarks.reports import answer_to, new_node
from tests.support.pitfalls import CASES, faults_of_answer, faults_of_draft, load


def main(names: list[str]) -> int:
    failed, node = 0, new_node()
    for name in names or CASES:
        expected, draft = load(name)
        job, said = answer_to(node, expected["title"], (CASES[name] / "report.md").read_text(), [])
        releases = [release.model_dump() for release in job.releases] if job else []
        faults = [*faults_of_draft(expected, draft), *faults_of_answer(expected, releases, said)]
        letters = "".join(release["verdict"][0] for release in releases)
        print(f"{name:26} {letters:12} {'; '.join(faults) or 'passes':8} {said}", flush=True)
        failed += bool(faults)
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
