"""Tasks, as the steps that a job shows."""

from typing import assert_never

from app.model.wording import shorten
from app.planner import tasks


def title_of(task: tasks.Task) -> str:
    match task:
        case tasks.FetchSource():
            return "Fetch the source"
        case tasks.ResolveRevisions() | tasks.ListReleases() if task.usage.calls:
            return "Set up for what the job calls"
        case tasks.ResolveRevisions():
            return "Resolve the revisions"
        case tasks.ListReleases():
            return "List the releases"
        case tasks.ListCommits():
            return "List the commits"
        case tasks.OpenMerge():
            return f"List what the merge {task.merges[-1][:12]} brought"
        case tasks.WeighCommits():
            return "Weigh the commits"
        case tasks.BuildTarget():
            return f"Build {task.target}"
        case tasks.RunTarget():
            times = f" {task.times} times" if task.times > 1 else ""
            candidate = f": {shorten(str(task.candidate.reproducer), 120)}" if task.candidate else ""
            return f"{'Compile on' if task.lacking_gpu else 'Run'} {task.target}{times}{candidate}"
        case tasks.MakeOneFile():
            return f"Find the file that fails on {task.target}"
        case tasks.FindPass():
            return f"Find the pass on {task.target}"
        case tasks.ReduceInput():
            return f"Reduce the input on {task.target}"
        case tasks.DescribeCommits():
            return "Describe the result"
        case _:
            assert_never(task)


def subject_of(task: tasks.Task) -> str:
    """The API's field of that name. Nothing here reads it back."""
    match task:
        case tasks.BuildTarget() | tasks.OnToolchain():
            return task.target.key
        case tasks.ListCommits():
            return f"{task.older or ''}..{task.newer}"
        case tasks.OpenMerge():
            return task.merges[-1]
        case tasks.WeighCommits():
            return task.failing
        case tasks.DescribeCommits():
            return " ".join(task.commits)
    return ""
