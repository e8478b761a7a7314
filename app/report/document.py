"""A job's answer as one document. The terminal, the page, Markdown and Slack each only lay it out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from app.model.history import CommitInfo
from app.model.result import OPEN_STATES, Conclusion, JobResult, ReleaseVerdict
from app.model.run import Verdict
from app.model.targets import root_of, tree_of
from app.report.merges import entering
from app.report.sentences import commits_left, counted, duration, first_build, suspicion

_HEADINGS = {
    "culprit": "Culprit found",
    "suspect": "Suspect found",
    "range": "Narrowed to a range",
    "not_reproduced": "Not reproduced",
    "no_good_revision": "No good revision",
    "inconclusive": "Inconclusive",
    "releases": "Releases tried",
    "explained": "Passes tried",
    "reduced": "Reduction tried",
}
_REVERT = {
    "cures": "Reverting the culprit on the bad end cures the failure.",
    "does_not_cure": (
        "Reverting the culprit on the bad end does not cure the failure. That casts doubt on it: "
        "what fails at the bad end may have another cause, or a second one."
    ),
    "conflicts": "The culprit no longer reverts cleanly on the bad end.",
    "untestable": "With the culprit reverted, the bad end cannot be built or judged.",
}


_TO_THE_TEST = {
    "added": "It added the test {}, which may never have passed.",
    "changed": "It changed the test {}, so the fault may lie in the test.",
    "removed": "It removed the test {}.",
}


class Output(NamedTuple):
    verdict: Verdict
    revision: str | None
    text: str

    @property
    def label(self) -> str:
        return "Output" if self.verdict == "other" else f"{self.verdict.capitalize()} output"


@dataclass(frozen=True)
class Document:
    heading: str
    title: str
    error: str | None
    summary: str | None
    status: list[str]
    """Of a job that is still open."""
    culprit: CommitInfo | None
    candidates: Sequence[CommitInfo]
    """The first and the last, where no one commit is named."""
    releases: Sequence[ReleaseVerdict]
    failure: str | None
    ran: str | None
    """The reproducer, where it has shown nothing."""
    outputs: list[Output]
    """The one that matters most comes first."""
    later_answers: list[str]
    evidence: list[str]
    advice: str | None
    cost: str


def document_of(job: JobResult) -> Document:
    end, cost = job.conclusion, job.cost
    summary, commits = (end.summary, end.commits) if end else (None, ())
    is_named = bool(end and end.commit and commits)
    is_unshown = end and end.kind in ("releases", "not_reproduced") and not end.bad
    reverts = f", {counted(cost.reverts, 'trial revert')}" if cost.reverts else ""
    spent = f"{counted(cost.builds, 'build')}{reverts}, {counted(cost.runs, 'run')}"
    answers = (job.one_file if job.one_file and job.one_file.command else None, job.explanation, job.reduction)
    return Document(
        heading=heading(job),
        title=job.title,
        error=job.error.message if job.error else None,
        summary=summary,
        status=_status(job) if job.state in OPEN_STATES else [],
        culprit=commits[0] if is_named else None,
        candidates=() if is_named else commits,
        releases=job.releases,
        failure=None if is_unshown else job.progress.failure,
        ran=str(job.spec.reproducer) if is_unshown else None,
        outputs=_outputs(end) if end else [],
        later_answers=[each.summary for each in answers if each and each.summary != summary],
        evidence=evidence(end) if end else [],
        advice=end.advice if end else None,
        cost=f"{spent}, {duration(cost.build_cpu_seconds)} of build CPU" if cost.builds or reverts else spent,
    )


def _status(job: JobResult) -> list[str]:
    progress = job.progress
    sentences = [
        job.waiting_for and f"Waiting for {job.waiting_for}.",
        progress.commits_left is not None and f"{commits_left(progress)}.",
        progress.first_build and first_build(progress.first_build),
        progress.merges and entering(progress.merges[0], job.spec.seeks_fix),
        progress.suspect and f"{suspicion(progress.suspect)} The search goes on.",
    ]
    return [sentence for sentence in sentences if isinstance(sentence, str) and sentence]


def _outputs(end: Conclusion) -> list[Output]:
    good, bad = (root_of(tree_of(key)) if key else None for key in (end.good_tree, end.bad_tree))
    outputs = [] if end.output is None else [Output("bad" if end.bad else "other", bad or end.bad, end.output)]
    return outputs if end.good_output is None else [*outputs, Output("good", good or end.good, end.good_output)]


def heading(job: JobResult) -> str:
    if job.state != "finished" or job.conclusion is None:
        return job.state.capitalize()
    if job.conclusion.kind == "explained" and job.explanation and job.explanation.pass_name:
        return "Pass found"
    if job.conclusion.kind == "reduced" and job.reduction and job.reduction.is_smaller:
        return "Input reduced"
    found_fix = job.conclusion.kind == "culprit" and job.spec.seeks_fix
    return "Fix found" if found_fix else _HEADINGS[job.conclusion.kind]


def evidence(conclusion: Conclusion) -> list[str]:
    """The sentences that back a conclusion up."""
    sentences = list(conclusion.notes)
    if conclusion.revert:
        sentences.append(_REVERT[conclusion.revert])
    if 0 < conclusion.confidence < 1:
        sentences.append(f"Confidence: {conclusion.confidence:.1%}.")
    for commit in conclusion.commits if conclusion.commit else ():
        sentences += [_TO_THE_TEST[change].format(test) for test, change in [*commit.tests.items()][:5]]
        if commit.release_branches:
            sentences.append(f"It is in {', '.join(commit.release_branches)}.")
        if commit.reverted_by:
            relanded = f", and relanded by {commit.relanded_by[:12]}" if commit.relanded_by else ""
            sentences.append(f"It was later reverted by {commit.reverted_by[:12]}{relanded}.")
    if conclusion.fixed_in and conclusion.has_commits:  # whose summary says it
        sentences.append(f"Already fixed in release {conclusion.fixed_in}.")
    return sentences
