"""Archives by commit, such as a team's nightlies, narrow the range before anything is built."""

from app.criteria.learner import criterion_of
from app.criteria.samples import Samples
from app.planner.case import Case, Move
from app.planner.evidence import Probe

_MOST_UNJUDGED = 3


def narrow_by_archives(case: Case) -> Move | None:
    """By halving, since each is a large download. Their verdicts only guide the search, as the releases' do."""
    searched = case.searched
    snapshot, survey = searched.snapshot, searched.survey
    archived = [target for target in snapshot.archived if target not in snapshot.facts.given_up]
    if not archived or survey.evidence.lacking_gpu or snapshot.spec.times_the_compiler:
        return None
    runs = [survey.evidence.runs_of(target) for target in archived]
    if not runs[-1]:
        return survey.evidence.tasks_for([Probe(archived[-1])])
    samples = Samples(snapshot.spec, runs[-1], are_releases=True)
    criterion = survey.shown.criterion if survey.shown else criterion_of(samples)
    verdicts = [criterion.tally(each).verdict for each in runs]
    if "bad" not in verdicts:
        return None
    bad = verdicts.index("bad")
    good = max((place for place in range(bad) if verdicts[place] == "good"), default=-1)
    untried = [place for place in range(good + 1, bad) if not runs[place]]
    # Where those in the middle cannot be judged, nor will most of the others.
    if not untried or sum(bool(runs[place]) for place in range(good + 1, bad)) >= _MOST_UNJUDGED:
        return None
    return survey.evidence.tasks_for([Probe(archived[untried[len(untried) // 2]])])
