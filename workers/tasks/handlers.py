"""One handler for each type of task, from an assignment to its outcome."""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import assert_never

from app.criteria.reading import read_failure
from app.errors import CulpritError, InputError, MachineError
from app.jobs.admission import check_source
from app.jobs.service import Service
from app.jobs.snapshots import shadowed_so_far, to_weigh
from app.jobs.submission import folder_of
from app.model.builds.recipe import Recipe
from app.model.history import Ends, Inside, Line
from app.model.nodes import NodeInfo, Requirements
from app.model.spec import JobSpec
from app.model.usage import Usage
from app.planner import tasks
from app.planner.ordering.clues import clues_of
from app.planner.ordering.hints import Hints
from app.queue import leases, outcomes
from app.queue.fleet import equipment_on_nodes, publish_refs
from app.report.sentences import lacks_equipment
from app.secrets import without_secrets
from workers.context import StoppedError, TaskContext
from workers.gpus.pool import GpuPool
from workers.history.changes import changes_along, changes_inside
from workers.history.commits import first_parent_range, inside_of
from workers.history.deriving import ConflictError
from workers.history.descriptions import describe
from workers.history.mirror import Mirror
from workers.history.project_source import SourceFetcher
from workers.lit.tree import TreeTests
from workers.packages.host import Host, is_full
from workers.run.files import check_files
from workers.run.runner import Runner
from workers.store.bucket import StoreError
from workers.store.builds import BuildLostError
from workers.store.published import adopt
from workers.store.room import make_room, means_no_room
from workers.store.stores import Stores
from workers.tasks.examining import find_pass, make_one_file, reduce_input
from workers.tasks.preparation import Preparation
from workers.tasks.resolution import offered_names, releases_to_build, resolve_field, resolve_job
from workers.workshop import Workshop

# Each program and download has a shorter deadline of its own. This one holds a first clone of LLVM, or a cold build.
TASK_SECONDS = 24 * 3600
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Handlers:
    assignment: outcomes.Assignment
    service: Service
    node: NodeInfo
    host: Host
    stores: Stores
    pool: GpuPool
    context: TaskContext

    def perform(self) -> outcomes.Outcome:
        self.context.allow(self._seconds_allowed())
        try:
            return self._handle(self.assignment.task)
        except StoppedError:
            return outcomes.HandedBack()
        except BuildLostError as lost:
            return outcomes.BuildLost(lost.digest)
        except ConflictError as conflict:
            return outcomes.Conflicted(str(conflict))
        except InputError as error:
            failed = outcomes.Failed("input", str(error), error.field)
        except (MachineError, OSError) as error:
            if isinstance(error, StoreError) and self.stores.fall_back(error):
                self.context.warn(str(self.stores.trouble))
                return outcomes.HandedBack()
            advice = f"The worker failed ({error}); check its disk and permissions."
            failed = outcomes.Failed("machine", without_secrets(advice) if isinstance(error, OSError) else str(error))
            if means_no_room(error) or is_full(self.host.home):
                make_room(self.service.settings)
        except Exception as error:
            logger.exception("Job %s met a bug", self._job_id, extra={"job": self._job_id})
            failed = outcomes.Failed("machine", f"Culprit met a bug ({type(error).__name__}); see the worker's log.")
        self.context.say(failed.message)
        if failed.fault == "machine":  # the next attempt should not meet the same damage
            with suppress(CulpritError, OSError, StoppedError):
                self.host.mend(self.context)
        return failed

    def _seconds_allowed(self) -> float:
        task, spec = self.assignment.task, self._spec
        if isinstance(task, tasks.RunTarget):
            return TASK_SECONDS + task.times * len(spec.reproducer.scripts) * spec.timeout * task.patience
        return TASK_SECONDS + (task.seconds if isinstance(task, tasks.OnFailing) else 0)

    def _handle(self, task: tasks.Task) -> outcomes.Outcome:
        match task:
            case tasks.FetchSource():
                return self._fetch()
            case tasks.ResolveRevisions():
                return self._resolve(task)
            case tasks.ListReleases():
                return outcomes.Prepared(self._prepare(task.usage).for_releases())
            case tasks.ListCommits():
                return self._list(task)
            case tasks.OpenMerge():
                return self._open(task)
            case tasks.WeighCommits():
                return outcomes.Weighed(self._hints(task.failing))
            case tasks.BuildTarget():
                return self._build(task)
            case tasks.RunTarget():
                patient = self._spec.model_copy(update={"timeout": self._spec.timeout * task.patience})
                return self._runner().run(patient, task)
            case tasks.FindPass():
                return find_pass(task, self._spec, self._runner())
            case tasks.ReduceInput():
                keep = partial(leases.keep, self.service, self.assignment.lease)
                return reduce_input(task, self._spec, self._runner(), keep)
            case tasks.MakeOneFile():
                return make_one_file(task, self._spec, self._runner())
            case tasks.DescribeCommits():
                tip, tests = self._ends.tip, self._spec.lit
                return outcomes.Described(tuple(describe(self._mirror, each, tip, tests) for each in task.commits))
            case _:
                assert_never(task)

    def _fetch(self) -> outcomes.Fetched:
        config, source = self.service.config, self._spec.source
        assert source
        check = None if self.node.private else partial(check_source, config)
        with self.host.scratch() as folder:
            return SourceFetcher(folder, config.sources.size_mb, self.context, check).fetch(source, self._files)

    def _prepare(self, usage: Usage) -> Preparation:
        service, spec = self.service, self._spec
        check_files(self._files, self.host, service.config.limits, self.context)
        if spec.lit and not self.assignment.recipe:
            self._mirror.update()
        files = self._tree_tests.texts() if self._tree_tests else self._files
        equipment = [self.node.equipment] if self.node.private else [self.node.equipment, *equipment_on_nodes(service)]
        return Preparation(self._workshop, spec, files, equipment, usage)

    def _resolve(self, task: tasks.ResolveRevisions) -> outcomes.Prepared:
        assignment = self.assignment
        preparation, is_first = self._prepare(task.usage), not (assignment.recipe or assignment.coverage)
        if not self._mirror.path.exists():
            if is_first and (releases := preparation.before_a_clone()):
                return outcomes.Prepared(releases)
            lacking = Requirements(gpus=self._spec.gpu).lacking_in(self.node.equipment)
            if lacking and self.node.private and not assignment.coverage:
                raise MachineError(lacks_equipment(lacking))  # no other node will come, so the clone would be in vain
        prepared = resolve_job(preparation, assignment.ends)
        assert prepared.ends
        if assignment.coverage and assignment.coverage.releases:
            tags = releases_to_build(self._workshop, prepared.setup.recipe, self._spec.versions)
            return replace(prepared, ends=prepared.ends.model_copy(update={"releases": tags}))
        adopt(self.stores.current, prepared.setup.recipe, [prepared.ends.tip], self.context)
        if not self.assignment.local_repo:
            publish_refs(self.service, self._spec.project, offered_names(self._mirror))
        return prepared

    def _list(self, task: tasks.ListCommits) -> outcomes.Listed:
        commits, merges = first_parent_range(self._mirror, task.older, task.newer, self._ends.floor)
        if coverage := self.assignment.coverage:
            commits = commits[coverage.start(len(commits)) :]
        adopt(self.stores.current, self._recipe, commits, self.context)
        return outcomes.Listed(Line.of(commits, self._spec.seeks_fix, merges & {*commits[1:]}))

    def _open(self, task: tasks.OpenMerge) -> outcomes.Opened:
        inside = inside_of(self._mirror, task.merges)
        adopt(self.stores.current, self._recipe, inside.commits, self.context)
        return outcomes.Opened(inside, self._hints(task.failing, inside) if inside.commits[2:] else Hints())

    def _hints(self, failing: str, inside: Inside | None = None) -> Hints:
        spec, mirror = self.assignment.spec, self._mirror
        with self.service.db.read() as session:
            line, runs, explanation = to_weigh(session, self._job_id, failing)
        failure = next(filter(None, (read_failure(run.facts.outcome) for run in runs)), None)
        clues = clues_of(spec, self._recipe.needs, failure, explanation.pass_name if explanation else None)
        self.context.say(f"Clues: {', '.join([*clues.names, *clues.backends]) or 'none'}")
        changes = changes_inside(mirror, inside) if inside else changes_along(mirror, line.newest_first[::-1])
        dependencies = self.stores.current.dependencies([run.provenance.toolchain for run in runs], self.context)
        return Hints.of(changes[::-1] if line.is_backwards else changes, clues, dependencies)

    def _build(self, task: tasks.BuildTarget) -> outcomes.BuildEnded:
        recipe = task.recipe or self._recipe
        if task.release:  # a search may have built its commit, and an old release is as useful as a new one
            return self._workshop.stored(task.target, recipe) or self._workshop.build(task.target, recipe)
        return self._workshop.build(task.target, recipe, is_ahead=bool(self.assignment.coverage))

    def _runner(self) -> Runner:
        recipe = self._candidate.recipe if self._candidate else self._recipe
        with self.service.db.read() as session:
            guarded = () if recipe.name == "llvm" else shadowed_so_far(session, self._job_id)
        return Runner(self._workshop, self.pool, recipe, self._files, guarded, self.assignment.usage, self._tree_tests)

    @property
    def _candidate(self) -> tasks.Candidate | None:
        task = self.assignment.task
        return task.candidate if isinstance(task, tasks.OnToolchain) else None

    @cached_property
    def _spec(self) -> JobSpec:
        """With the steps that the task is about."""
        spec = self.assignment.spec
        steps = tasks.reproducer_of(self.assignment.task, spec)
        return spec.on_one_file(steps.command) if self._candidate and self._candidate.files else spec.with_steps(steps)

    @cached_property
    def _files(self) -> dict[str, bytes]:
        with self.service.db.read() as session:
            return folder_of(session, self._job_id, self._candidate.files if self._candidate else ())

    @cached_property
    def _tree_tests(self) -> TreeTests | None:
        spec, ends, mirror = self._spec, self.assignment.ends, self._mirror
        if not spec.lit:
            return None
        if ends:
            return TreeTests(mirror, spec.lit, ends.bad.commit if ends.bad else ends.tip)
        if not mirror.path.exists():
            mirror.update()
        return TreeTests(mirror, spec.lit, resolve_field(mirror, spec.bad or "trunk", "bad").commit)

    @cached_property
    def _workshop(self) -> Workshop:
        spec, local_repo = self.assignment.spec, self.assignment.local_repo
        others = self.service.config.others_for(spec)
        return Workshop(self.stores, self.context, spec.project, local_repo, others, build_tools=self.node.build_tools)

    @property
    def _mirror(self) -> Mirror:
        return self._workshop.mirror

    @property
    def _job_id(self) -> str:
        return self.assignment.lease.job_id

    @property
    def _ends(self) -> Ends:
        assert self.assignment.ends
        return self.assignment.ends

    @property
    def _recipe(self) -> Recipe:
        assert self.assignment.recipe
        return self.assignment.recipe
