"""The words that the terminal, the pages and Slack share."""

from app.model.result import CommitVerdict, Conclusion, FirstBuild, JobResult, Suspect, Wait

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
_WAITS = {
    "no_worker": "a worker: none is running",
    "equipment": "a worker with {}",
    "retry": "another attempt, after a fault of the machine",
    "other_build": "another job's build of {}",
    "measuring_node": "the busy worker {}, which took the earlier measurements",
    "busy_workers": "a free worker",
    "build_tools": "a worker of the version of Culprit that built its other commits",
}
_REVERT = {
    "cures": "Reverting it on the bad end cures the failure.",
    "does_not_cure": (
        "Reverting it on the bad end does not cure the failure. That casts doubt on it: "
        "what fails at the bad end may have another cause, or a second one."
    ),
    "conflicts": "It no longer reverts cleanly on the bad end.",
    "untestable": "With it reverted, the bad end cannot be built or judged.",
}


def heading(job: JobResult) -> str:
    if job.state != "finished" or job.conclusion is None:
        return job.state.capitalize()
    if job.conclusion.kind == "explained" and job.explanation and job.explanation.pass_name:
        return "Pass found"
    if job.conclusion.kind == "reduced" and job.reduction and job.reduction.files:
        return "Input reduced"
    found_fix = job.conclusion.kind == "culprit" and job.spec.find == "fix"
    return "Fix found" if found_fix else _HEADINGS[job.conclusion.kind]


def first_build(cost: FirstBuild) -> str:
    seconds = cost.cpu_seconds
    sentence = f"A first build takes about {duration(seconds)} of CPU, or {duration(seconds / 16)} on 16 cores"
    sentence += "; less on a node that has built a commit nearby."
    if cost.optimized_by_default:
        sentence += " It is an optimised build, because of the job's time-out or large input."
        sentence += " With build.optimize = false it takes a third."
    return sentence


def suspicion(suspect: Suspect) -> str:
    return f"{suspect.commit[:12]} is a suspect: with it reverted, {suspect.base[:12]} no longer fails."


def evidence(conclusion: Conclusion) -> list[str]:
    """The sentences that back a conclusion up."""
    sentences = list(conclusion.notes)
    if conclusion.revert:
        sentences.append(_REVERT[conclusion.revert])
    if 0 < conclusion.confidence < 1:
        sentences.append(f"Confidence: {conclusion.confidence:.1%}.")
    for commit in conclusion.commits if conclusion.commit else ():
        if commit.release_branches:
            sentences.append(f"It is in {', '.join(commit.release_branches)}.")
        if commit.reverted_by:
            relanded = f", and relanded by {commit.relanded_by[:12]}" if commit.relanded_by else ""
            sentences.append(f"It was later reverted by {commit.reverted_by[:12]}{relanded}.")
    if conclusion.fixed_in and conclusion.kind != "releases":  # whose summary says it
        sentences.append(f"Already fixed in release {conclusion.fixed_in}.")
    return sentences


def later_answers(job: JobResult) -> list[str]:
    """About the pass and the smaller input, unless the conclusion is just that."""
    said = job.conclusion.summary if job.conclusion else None
    return [answer.summary for answer in (job.explanation, job.reduction) if answer and answer.summary != said]


def verdict(judged: CommitVerdict) -> str:
    return "skipped" if judged.overruled and judged.verdict == "other" else judged.verdict


def waiting_for(wait: Wait | None) -> str | None:
    if not wait:
        return None
    ahead = f", behind {counted(wait.place - 1, 'other job')}" if wait.place and wait.place > 1 else ""
    return _WAITS[wait.kind].format(wait.detail) + ahead


def counted(count: float, noun: str) -> str:
    return f"{count:,.12g} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
