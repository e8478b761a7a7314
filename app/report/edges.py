"""What was seen of a commit: its runs, or why it has no verdict."""

from app.model.targets import is_merged, root_of
from app.planner.findings import Edge, Obstacle
from app.report.sentences import counted


def name_of(edge: Edge) -> str:
    """What was run. Inside a merge, the commit by itself may behave otherwise."""
    return root_of(edge.tree)[:12] + (" (merged)" if is_merged(edge.tree) else "")


def edge_in_words(edge: Edge) -> str:
    if edge.overruled:
        return f"{edge.commit[:12]} counts as {edge.overruled} because you said so."
    if edge.measured is not None:
        return f"{name_of(edge)} measured {edge.measured:.6g}."
    return f"{name_of(edge)} failed in {edge.tally.bad} of {counted(edge.tally.runs, 'run')}."


def obstacle_in_words(obstacle: Obstacle) -> str:
    if obstacle.kind in ("other", "conflict"):
        return obstacle.detail
    return "skipped by you" if obstacle.kind == "skipped" else f"does not build: {obstacle.detail}"
