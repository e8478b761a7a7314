"""Phrases that several parts of a report share."""

from app.model.result import CommitVerdict, FirstBuild, Progress, Suspect, Wait

_WAITS = {
    "no_worker": "a worker: none is running",
    "equipment": "a worker with {}",
    "retry": "another attempt, after a fault of the machine",
    "other_build": "another job's build of {}",
    "measuring_node": "the busy worker {}, which took the earlier measurements",
    "busy_workers": "a free worker",
    "silent_worker": "a worker: {} has stopped answering",
    "draining_worker": "another worker: {} is draining, and takes no more work",
    "build_tools": "a worker of the version of Culprit that built its other commits",
}


def first_build(cost: FirstBuild) -> str:
    seconds = cost.cpu_seconds
    sentence = f"A first build takes about {duration(seconds)} of CPU, or {duration(seconds / 16)} on 16 cores"
    sentence += "; less on a node that has built a commit nearby."
    if cost.optimized_by_default:
        sentence += " It is an optimised build, because of the job's time-out or large input."
        sentence += " With build.optimize = false it takes a third."
    return sentence


def commits_left(progress: Progress) -> str:
    if progress.commits_left is None:
        return ""
    time = f", about {duration(progress.seconds_left)}" if progress.seconds_left else ""
    where = " in the merge" if progress.merges else ""
    return f"{progress.commits_left} of {progress.searched} commits left{where}{time}"


def suspicion(suspect: Suspect) -> str:
    base = f"{suspect.base[:12]} (merged)" if suspect.merged else suspect.base[:12]
    return f"{suspect.commit[:12]} is a suspect: with it reverted, {base} no longer fails."


def verdict(judged: CommitVerdict) -> str:
    return "skipped" if judged.overruled and judged.verdict == "other" else judged.verdict


def waiting_for(wait: Wait | None) -> str | None:
    if not wait:
        return None
    ahead = f", behind {counted(wait.place - 1, 'other job')}" if wait.place and wait.place > 1 else ""
    return _WAITS[wait.kind].format(wait.detail) + ahead


def lacks_equipment(lacking: str) -> str:
    return f"This machine lacks {lacking}; run the job on one that has it, or use `culprit submit`."


def counted(count: float, noun: str) -> str:
    return f"{count:,.12g} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
