"""Evidence from like conditions, which alone gives verdicts, and the tasks that add to it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self, TypeVar

from app.criteria.gaps import fails_on_anything, has_worked
from app.model.builds.attempts import BuildAttempt, KnownBuilds
from app.model.builds.needs import UNOPTIMIZED_SLOWDOWN
from app.model.evidence import Observation
from app.model.gpu.equipment import GpuMake
from app.model.history import Ends
from app.model.nodes import Requirements
from app.model.run import Run
from app.model.targets import Release, Target, Tree, root_of
from app.model.trees import Trees
from app.planner.findings import Obstacle, OverBudget
from app.planner.snapshot import Snapshot
from app.planner.tasks import BuildTarget, Candidate, RunTarget, Task, builders

T = TypeVar("T")
PREBUILT = "prebuilt"
"""In the place of a configuration, for what is not built here."""
_MOST_BEHIND = 500  # commits: a few days of trunk


class Conditions(NamedTuple):
    """What must be the same for two runs to be compared."""

    configuration: str
    gpu: GpuMake | None = None
    node: str | None = None
    """Only where a number or a time-out is at stake."""


class Probe(NamedTuple):
    """Run the reproducer on a target, building it first if need be."""

    target: Target
    runs: int = 1
    patience: int = 1
    """Multiplies the job's time limit."""


@dataclass(frozen=True)
class LikeEvidence:
    snapshot: Snapshot
    conditions: Conditions
    on: Requirements
    """Of a node whose runs would be under these conditions."""
    made: Sequence[Observation]
    lacking_gpu: str | None = None
    """The job needs one, and these runs stop short of its program."""
    merged: Trees | None = None
    """For a search inside a merge."""

    @classmethod
    def choose(
        cls, snapshot: Snapshot, observations: Iterable[Observation], configuration: str, *, with_gpu: bool = True
    ) -> Self:
        """The conditions with the most runs that a live node still offers, else the latest.

        In the second case any node may take the next run, and its conditions then take over.
        """
        on, groups = _on_one_gpu_model(snapshot), _group(snapshot, list(observations))
        lacking = None if with_gpu else " or ".join(on.gpus) or None
        if lacking:
            on = on.model_copy(update={"gpus": (), "gpu_model": None})
        seen = [
            conditions
            for conditions in groups
            if conditions.configuration == configuration
            and bool(conditions.gpu) == bool(on.gpus)
            and on.gpu_model in (None, conditions.gpu and conditions.gpu.model)
        ]
        for conditions in sorted(seen, key=lambda conditions: -len(groups[conditions])):
            gpu = {"gpu_model": conditions.gpu.model, "gpu_driver": conditions.gpu.driver} if conditions.gpu else {}
            pinned = on.model_copy(update={"node": conditions.node, **gpu})
            if any(map(pinned.met_by, snapshot.nodes)):
                return cls(snapshot, conditions, pinned, groups[conditions], lacking)
        if seen:
            return cls(snapshot, seen[-1], on, groups[seen[-1]], lacking)
        return cls(snapshot, Conditions(configuration), on, (), lacking)

    @property
    def ends(self) -> Ends:
        assert self.snapshot.ends
        return self.snapshot.ends

    @cached_property
    def trees(self) -> Trees:
        return self.merged or Trees(self.ends.carried, self.snapshot.line)

    def at(self, commit: str) -> Tree:
        return self.trees.of(commit)

    def by_commit(self, by_target: Mapping[Target, T]) -> dict[str, T]:
        """Without the targets that stand for no commit."""
        return {commit: value for target, value in by_target.items() if (commit := self.trees.commit_of(target))}

    @cached_property
    def conflicts(self) -> dict[Target, str]:
        """The trees that cannot be made, with the reason."""
        given_up = self.snapshot.facts.given_up
        return {target: cause.message for target, cause in given_up.items() if cause.fault == "conflict"}

    @cached_property
    def builds(self) -> KnownBuilds:
        stores = {node.store for node in self.snapshot.nodes if self.on.met_by(node)}
        return KnownBuilds(self.snapshot.builds, self.conditions.configuration, stores)

    @cached_property
    def observations(self) -> Sequence[Observation]:
        """Without those of a commit that no longer builds: they could never be confirmed."""
        unbuildable = self.builds.errors
        return [seen for seen in self.made if seen.target not in unbuildable]

    @cached_property
    def runs(self) -> Mapping[Target, Sequence[Run]]:
        runs = defaultdict(list)
        for target, run, *_ in self.observations:
            if run.step("smoke") and self.recipe_works:
                run = replace(run, steps=tuple(step for step in run.steps if step.name != "smoke"))
            runs[target].append(run)
        return dict(runs)

    @cached_property
    def recipe_works(self) -> bool:
        """Some commit's build has compiled with the job's flags, so one that fails on anything is at fault."""
        return any(isinstance(seen.target, Tree) and has_worked(seen.run) for seen in self.observations)

    def fails_on_anything(self, commit: str) -> bool:
        return any(seen.target == self.at(commit) and fails_on_anything(seen.run) for seen in self.observations)

    def runs_of(self, target: Target) -> Sequence[Run]:
        return self.runs.get(target, ())

    def obstacle_to(self, commit: str) -> Obstacle | None:
        """Why it cannot be run."""
        if self.ends.overrule.get(commit) == "skip":
            return Obstacle("skipped")
        return self.obstacle_to_tree(self.at(commit))

    def obstacle_to_tree(self, tree: Tree) -> Obstacle | None:
        if tree in self.conflicts:
            return Obstacle("conflict", self.conflicts[tree])
        error = self.builds.error_of(tree)
        return error and Obstacle("unbuildable", error.line)

    def output_of(self, commit: str) -> str | None:
        """Of its last run, or of its failed build."""
        if runs := self.runs_of(self.at(commit)):
            control = runs[-1].step("control")
            return (control if control and not control.succeeded else runs[-1].outcome).output
        error = self.builds.error_of(self.at(commit))
        return error.log if error else None

    def doubts_failure_of(self, tree: Tree) -> bool:
        # A private node's name is new each time, so it says nothing about whether its machine has tried.
        nodes = {node.id for node in builders(self.on, self.snapshot.nodes) if not node.private}
        return self.builds.is_doubtful(tree, nodes)

    def tasks_for(self, probes: Sequence[Probe]) -> list[Task] | OverBudget:
        """For those that the budget allows."""
        if allowed := [probe for probe in probes if not self.over_budget(probe)]:
            return [*map(self.task_for, allowed)]
        return self.over_budget(probes[0]) or []

    def task_for(self, probe: Probe) -> BuildTarget | RunTarget:
        target, configuration, builds = probe.target, self.conditions.configuration, self.builds
        run = RunTarget(
            target=target,
            times=probe.runs,
            patience=probe.patience,
            configuration=configuration,
            on=self.on,
            candidate=self.snapshot.candidate,
            lacking_gpu=self.lacking_gpu,
            with_assertions=isinstance(target, Release) and target.version in self.snapshot.setup.with_assertions,
        )
        if not isinstance(target, Tree):
            candidate = Candidate(reproducer=self.snapshot.spec.reproducer, recipe=self.snapshot.recipe)
            return run.model_copy(update={"candidate": candidate}) if self.snapshot.is_choosing else run
        if build := builds.stored.get(target):
            on = self.on.model_copy(update={"store": build.store})
            return run.model_copy(update={"on": on, "digest": build.digest})
        tools, avoid = self.snapshot.recipe.build_tools, builds.nodes_to_avoid(target)
        other = None if configuration == self.snapshot.configuration else self.snapshot.kept_up.get(configuration)
        if other:  # only these nodes have a workspace near it
            keepers = {build.node for build in self._upkeep}
            avoid = tuple(sorted({*avoid, *(node.id for node in self.snapshot.nodes if node.id not in keepers)}))
        warm = self._warm_for(target)
        return BuildTarget(target=target, build_tools=tools, recipe=other, on=self.on, avoid=avoid, warm=warm)

    def _warm_for(self, target: Tree) -> tuple[str, ...]:
        """A workspace stands where its last build left it."""
        line, live = self.snapshot.line, {node.id for node in self.snapshot.nodes}
        if len(live) < 2 or not line:
            return ()

        def position(built: Target) -> float:
            commit = self.trees.commit_of(built) or (root_of(built) if isinstance(built, Tree) else "")
            return line.position.get(commit, 2 * len(line))

        own = (build for build in self.snapshot.builds if build.configuration == self.conditions.configuration)
        last = {build.node: build.target for build in own if build.node in live}
        return tuple(sorted(last, key=lambda node: abs(position(last[node]) - position(target))))

    def needs_build(self, probe: Probe) -> bool:
        return isinstance(probe.target, Tree) and probe.target not in self.builds.stored

    def is_cheap(self, probe: Probe) -> bool:
        """It needs no build, or only one of trunk's newest commits, which a node would soon build anyway."""
        if not self.needs_build(probe):
            return True
        snapshot = self.snapshot
        if self.conditions.configuration not in snapshot.kept_up:
            return False
        if self.merged:  # no configuration has these stored, and this one has a workspace nearby
            return True
        if self.ends.bad and self.ends.bad.release:
            return False
        assert isinstance(probe.target, Tree)
        commit = root_of(probe.target)
        if not (line := snapshot.line):
            return commit == self.ends.tip
        newest_first = line.newest_first[:_MOST_BEHIND]
        kept = {build.target.key for build in self._upkeep}
        behind = next((count for count, each in enumerate(newest_first) if each in kept), 0)
        return commit in newest_first[:behind]

    @cached_property
    def _upkeep(self) -> list[BuildAttempt]:
        return [b for b in self.snapshot.builds if b.is_upkeep and b.configuration == self.conditions.configuration]

    @cached_property
    def slowdown(self) -> int:
        """How many times longer these builds may take than the job's own."""
        is_unoptimized = any(build.needs and not build.needs.optimize for build in self.builds.built.values())
        return UNOPTIMIZED_SLOWDOWN if is_unoptimized and self.snapshot.recipe.needs.optimize else 1

    @property
    def is_too_slow(self) -> bool:
        """A run that was given more time has used it and ended, so a time-out here says nothing."""
        late = (seen.run.outcome for seen in self.observations if seen.run.outcome.seconds > self.snapshot.spec.timeout)
        return self.slowdown > 1 and any(not outcome.timed_out for outcome in late)

    def over_budget(self, probe: Probe) -> OverBudget | None:
        budget, spent = self.snapshot.spec.budget, self.snapshot.spent
        is_counted = self.needs_build(probe) and not self.ends.carried.is_trial_revert(probe.target)
        if is_counted and spent.builds >= budget.builds:
            return OverBudget("builds", budget.builds)
        if spent.runs + probe.runs > budget.runs:
            return OverBudget("runs", budget.runs)
        return OverBudget("hours", budget.hours) if self.snapshot.hours >= budget.hours else None


def _on_one_gpu_model(snapshot: Snapshot) -> Requirements:
    """Another model may lack the bug, so a job keeps that of its first run. A new driver is only tested anew."""
    gpus = (seen.provenance.gpu for seen in snapshot.facts.observations if not seen.inherited)
    first = next(filter(None, gpus), None)
    return Requirements.of(snapshot.spec, snapshot.setup.placement).model_copy(
        update={"gpu_model": first and first.model}
    )


def _group(snapshot: Snapshot, observations: Sequence[Observation]) -> dict[Conditions, list[Observation]]:
    """The group that was added to last comes last."""
    timed = snapshot.spec.metric or any(seen.run.outcome.ran_out_of_time for seen in observations)
    groups: dict[Conditions, list[Observation]] = {}
    for seen in observations:
        made = seen.provenance
        configuration = made.configuration if isinstance(seen.target, Tree) else PREBUILT
        conditions = Conditions(configuration, made.gpu, made.node if timed else None)
        groups[conditions] = group = groups.pop(conditions, [])
        group.append(seen)
    return groups
