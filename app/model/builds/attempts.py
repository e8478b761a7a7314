"""What the builds of all jobs so far say about each target. A failure may be the machine's, so it can be doubted."""

from collections.abc import Iterable, Sequence, Set
from statistics import mode
from typing import NamedTuple

from app.model.builds.errors import BuildError
from app.model.builds.needs import Needs
from app.model.targets import Target

_ATTEMPTS_TO_BELIEVE = 2
_MOST_OWN_ATTEMPTS = 4


class BuildAttempt(NamedTuple):
    target: Target
    configuration: str
    node: str
    digest: str | None = None
    """Of the toolchain's contents, if it built."""
    store: str | None = None
    """Where it lies, until it is evicted."""
    error: BuildError | None = None
    own: bool = False
    """This job made it."""
    needs: Needs | None = None
    is_upkeep: bool = False
    """Its node keeps every commit built."""
    was_evicted: bool = False
    """Lately, for lack of room."""
    release: str | None = None


class KnownBuilds:
    """Of one configuration."""

    def __init__(self, attempts: Iterable[BuildAttempt], configuration: str, stores: Set[str]) -> None:
        """`attempts` are oldest first. With no `stores` to reach, as while no node is up, any will do."""
        self.built: dict[Target, BuildAttempt] = {}
        self.stored: dict[Target, BuildAttempt] = {}
        self._failures: dict[Target, list[BuildAttempt]] = {}
        self._unreliable: set[str] = set()
        for attempt in attempts:
            if attempt.configuration != configuration:
                continue
            if attempt.error:
                self._failures.setdefault(attempt.target, []).append(attempt)
                continue
            self.built[attempt.target] = attempt
            if attempt.store and (attempt.store in stores or not stores):
                self.stored[attempt.target] = attempt
            if refuted := self._failures.pop(attempt.target, None):
                self._forget_failures_like(refuted)

    def _forget_failures_like(self, refuted: Sequence[BuildAttempt]) -> None:
        """Their target has built after all. Where the same node gave the same error, that was its fault too."""
        self._unreliable |= {failure.node for failure in refuted if failure.own}
        causes = set(map(_cause, refuted))
        kept = {target: [f for f in failures if _cause(f) not in causes] for target, failures in self._failures.items()}
        self._failures = {target: failures for target, failures in kept.items() if failures}

    @property
    def errors(self) -> dict[Target, BuildError]:
        """Of the targets that count as unbuildable."""
        return {target: error for target in self._failures if (error := self.error_of(target))}

    def error_of(self, target: Target) -> BuildError | None:
        failures = self._failures.get(target)
        if not failures or target in self.stored:
            return None
        if target in self.built and sum(failure.own for failure in failures) < _ATTEMPTS_TO_BELIEVE:
            return None  # it has built before
        return _commonest(failures)[-1].error

    def is_doubtful(self, target: Target, nodes: Set[str]) -> bool:
        """Whether it deserves another try before an answer rests on its failure. `nodes` could make that try."""
        if not (error := self.error_of(target)):
            return False
        failures = self._failures[target]
        own, alike = sum(failure.own for failure in failures), _commonest(failures)
        if own >= _MOST_OWN_ATTEMPTS:
            return False
        tried = {failure.node for failure in alike}
        if len(alike) < _ATTEMPTS_TO_BELIEVE or (len(tried) == 1 and nodes - tried):
            return True
        # Other jobs' word is taken only for a fault in the source, by a recipe that is known to work.
        return not own and not (error.is_in_source and self.built)

    def nodes_to_avoid(self, target: Target) -> tuple[str, ...]:
        return tuple(sorted(self._unreliable | {failure.node for failure in self._failures.get(target, ())}))


def _commonest(failures: Sequence[BuildAttempt]) -> list[BuildAttempt]:
    """Those with the error that was seen most often, or last."""
    signature = mode(map(_signature, reversed(failures)))
    return [failure for failure in failures if _signature(failure) == signature]


def _cause(failure: BuildAttempt) -> tuple[str, str | None]:
    return failure.node, _signature(failure)


def _signature(failure: BuildAttempt) -> str | None:
    return failure.error.signature if failure.error else None
