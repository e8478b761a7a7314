"""Whether reports drawn at random get true verdicts on the releases: `python -m benchmarks.reports DIR DRAW`.

DIR holds issues of llvm-project as NUMBER/discussion.md: a title, `## Body`, and `### Comment N - NAME` for each reply.
Those with an even number and a code block in the body are shuffled by a fixed seed, and each draw is the next 40.
report_labels/DRAW.jsonl has their model-labelled verdicts, by major. No link is followed.
"""

import argparse
import json
import random
import re
import time
from collections import Counter
from pathlib import Path

from app.errors import InputError
from app.intake.draft import draft_report
from app.jobs.service import Service
from app.model.result import JobResult
from app.settings import load_settings
from tests.support.inline import InlineNode
from workers.packages.host import Host

DRAWN = 40
_LABELS = Path(__file__).with_name("report_labels")


def read_thread(path: Path) -> tuple[str, str, list[str]]:
    """The title, the body and the replies."""
    head, _, rest = path.read_text(errors="replace").partition("\n## Body\n")
    body, _, comments = rest.partition("\n## Comments\n")
    parts = re.split(r"(?m)^### Comment \d+ - (.*)$", comments)
    replies = [text for author, text in zip(parts[1::2], parts[2::2], strict=True) if not author.endswith("bot")]
    return head.partition("\n")[0].removeprefix("# "), body, replies


def drawn(folder: Path, draw: int) -> list[int]:
    numbers = sorted(int(path.parent.name) for path in folder.glob("*[02468]/discussion.md"))
    numbers = [number for number in numbers if "```" in read_thread(folder / str(number) / "discussion.md")[1]]
    random.Random(1).shuffle(numbers)
    return numbers[(draw - 1) * DRAWN : draw * DRAWN]


def new_node() -> InlineNode:
    service = Service(settings := load_settings())
    service.db.ensure_current()
    return InlineNode(service, Host.prepare(settings, print))


def answer_to(node: InlineNode, title: str, body: str, replies: list[str]) -> tuple[JobResult | None, str]:
    """The job, if there is anything to run, and the last thing that its user reads."""
    draft = draft_report(title, body, offline=True, replies=replies)
    if not draft.runnable:
        return None, draft.why_no_input or "There is nothing to run."
    try:
        node.announce()
        job = node.bisect(**draft.job, stop_after="releases", explain=False)
    except InputError as error:
        return None, str(error)
    if job.conclusion:
        return job, job.conclusion.summary
    return job, job.error.message if job.error else f"It waits for {job.waiting_for}."


def grade(seen: dict[str, str], truth: dict[str, str]) -> str:
    """A report has an answer if some release shows its failure."""
    if any({verdict, truth.get(major)} == {"good", "bad"} for major, verdict in seen.items()):
        return "false"
    if "bad" not in truth.values():
        return "false" if "bad" in seen.values() else "rightly no answer"
    is_whole = all(seen.get(major) == "bad" for major in truth if truth[major] == "bad")
    return "right" if is_whole else "missed"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("draw", type=int)
    parser.add_argument("only", type=int, nargs="*", help="Just these of the draw's issues.")
    options, node, grades = parser.parse_args(), new_node(), Counter[str]()
    labels = map(json.loads, (_LABELS / f"{options.draw}.jsonl").read_text().splitlines())
    truths = {label["issue"]: label["verdicts"] for label in labels}
    for number in options.only or drawn(options.folder, options.draw):
        started = time.monotonic()
        job, said = answer_to(node, *read_thread(options.folder / str(number) / "discussion.md"))
        seen = {release.version.partition(".")[0]: release.verdict for release in job.releases} if job else {}
        grades[result := grade(seen, truths[number])] += 1
        letters = ["".join(each.get(str(major), "-")[0] for major in range(13, 24)) for each in (truths[number], seen)]
        print(f"{number:6} {' '.join(letters)} {time.monotonic() - started:4.0f} s  {result:18} {said}", flush=True)
    print(json.dumps(grades))


if __name__ == "__main__":
    main()
