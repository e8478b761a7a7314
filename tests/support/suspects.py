"""A job for which a trial revert pays."""

from app.planner.ordering.hints import SAMPLE, Dependencies
from tests.support.projects import BAD, GOOD, make_history, tool_files
from workers.store.builds import Store


def job_with_a_cheap_culprit(repo, monkeypatch):
    """Each commit recompiles everything, but for the culprit."""
    history = make_history(repo, [GOOD] * 9)
    faulty = history.commit("Narrow widths", tool_files(BAD, 8))
    for number in range(9, 40):
        history.commit(f"Change {number}", tool_files(BAD, number))
    costly = Dependencies(units=2000, reaches={"stamp": (1 << SAMPLE) - 1, "tool.sh": 1})
    monkeypatch.setattr(Store, "dependencies", lambda *_: costly)
    return {"good": history.commits[0], "bad": "main", "suspects": [faulty]}
