"""Runs the readings of a report on the releases, until one shows the reported symptom."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from app.criteria.readings import Candidate, Settled, fall_back, readings_of, settle
from app.errors import InputError, MachineError
from app.model.evidence import Run
from app.model.history import ReleaseList
from app.model.result import Trial
from app.model.spec import JobSpec
from app.queue.outcomes import Prepared, Tried
from app.report.trial import trial_notes
from workers.tasks.preparation import Preparation

MOST_RUNS = 120
MOST_SECONDS = 180  # of running; downloads do not count
_STEP_SECONDS = 30
_MOST_REPAIRS = 3

RunOnRelease = Callable[[JobSpec, Prepared, str], Run]


@dataclass
class ReadingsTrial:
    preparation: Preparation
    run_on_release: RunOnRelease
    _candidates: list[tuple[Candidate, Prepared]] = field(default_factory=list)
    _flags: list[str] = field(default_factory=list)
    _lost: set[str] = field(default_factory=set)
    _runs: int = 0
    _seconds: float = 0

    def perform(self) -> Tried:
        asked = self.preparation.spec
        own, *others = readings_of(asked)
        settled = self._choose(own, others)
        readings = len(self._candidates)
        notes = trial_notes(asked, settled, readings, self._flags) if self._runs else []
        return Tried(
            settled.spec, Trial(readings=readings, runs=self._runs, shown_on=settled.shown_on, notes=tuple(notes))
        )

    def _choose(self, own: JobSpec, others: Sequence[JobSpec]) -> Settled:
        """The job's own reading gets every release first. The others get the likeliest ones before the rest."""
        if own.gpu or own.metric:  # the job itself goes to a node that has the GPU, or that can measure
            return Settled(own)
        if found := self._start(own) or self._finish(0):
            return found
        done = len(self._candidates)
        found = next(filter(None, map(self._start, others)), None) or self._finish(done)
        ran = [candidate for candidate, _ in self._candidates if candidate.runs]
        return found or (fall_back(ran) if ran else Settled(own))

    def _start(self, spec: JobSpec) -> Settled | None:
        if self._is_spent:
            return None
        try:
            prepared = replace(self.preparation, spec=spec).for_releases(quiet=True)
        except InputError as error:  # if this reading is kept after all, the job ends with that
            self.preparation.context.say(str(error))
            return None
        if prepared.placement.architectures:
            return None
        assert isinstance(prepared.scope, ReleaseList)
        self.preparation.context.announce(f"Trying: {' && '.join(spec.scripts.values())}")
        candidate = Candidate(spec, prepared.scope)
        for version in candidate.likeliest:
            self._run(candidate, prepared, version)
        place = len(self._candidates)
        self._candidates.append((candidate, prepared))
        if len(self._flags) < _MOST_REPAIRS and (repair := candidate.repair()):
            self._flags.append(repair[1])
            if found := self._start(repair[0]):
                return found
            self._candidates.append(self._candidates.pop(place))  # the repaired one goes first
        return settle(candidate) if candidate.shown_on else None

    def _finish(self, start: int) -> Settled | None:
        for candidate, prepared in self._candidates[start:]:
            for version in reversed(candidate.releases.versions):
                self._run(candidate, prepared, version)
                if candidate.shown_on:
                    return settle(candidate)
        return None

    def _run(self, candidate: Candidate, prepared: Prepared, version: str) -> None:
        if version in self._lost:
            others = tuple(each for each in candidate.releases.versions if each != version)
            candidate.releases = candidate.releases.model_copy(update={"versions": others or (version,)})
        if version in candidate.runs or version in self._lost or self._is_spent:
            return
        spec = candidate.spec.model_copy(update={"timeout": min(candidate.spec.timeout, _STEP_SECONDS)})
        try:
            candidate.runs[version] = run = self.run_on_release(spec, prepared, version)
        except (InputError, MachineError) as error:  # the job itself tries that release again, and tells of it
            self.preparation.context.check()
            self.preparation.context.say(str(error))
            self._lost.add(version)
            return
        self._runs, self._seconds = self._runs + 1, self._seconds + run.seconds

    @property
    def _is_spent(self) -> bool:
        return self._runs >= min(MOST_RUNS, self.preparation.spec.budget.runs // 2) or self._seconds >= MOST_SECONDS
