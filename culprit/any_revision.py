"""Runs a user's command in their own folder, with one revision's tools."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from app.builds.records import mark_lost, stored_digest
from app.db.models import Job
from app.errors import InputError
from app.jobs.service import Service
from app.jobs.submission import files_of, find_job
from app.model.builds.tools import tools_in
from app.model.nodes import Requirements
from app.model.reproducer import Reproducer
from app.model.revisions import release_in
from app.model.shell import commands_in
from app.model.spec import JobSpec
from app.model.submission import MAX_FILE_BYTES
from app.model.targets import Release, Tree, root_of, tree_of
from app.model.trees import Trees
from app.model.usage import Usage
from app.planner.tasks import OnToolchain
from app.queue.outcomes import Prepared
from culprit import terminal
from culprit.building import build_here
from workers.context import TaskContext
from workers.gpus.pool import GpuPool
from workers.packages.host import Host
from workers.run.runner import Runner
from workers.run.sandbox import OpenSandbox
from workers.store.bucket import StoreError
from workers.store.builds import BuildLostError
from workers.store.published import adopt
from workers.store.stores import Stores
from workers.tasks.preparation import NoSuchReleaseError, Preparation
from workers.tasks.resolution import resolve_job
from workers.workshop import Workshop

_USUAL_TOOLS = "clang; opt; llc"  # for a shell, or a script that is not at hand


@dataclass(frozen=True)
class Request:
    """A job that is never submitted. It only says what the toolchain must hold, and its bad end is the revision."""

    spec: JobSpec
    files: dict[str, bytes]
    local_repo: str | None
    usage: Usage = field(default_factory=Usage)
    tree: Tree | None = None
    """If the revision is to be built as an earlier job had merged it."""


def request_for_command(revision: str, argv: Sequence[str], project: str, local_repo: str | None) -> Request:
    """The command's own files tell its back ends."""
    script = shlex.join(argv)
    paths = (Path(word) for command in commands_in(script) for word in command.words if len(word) < 256)
    files = {str(path): path.read_bytes() for path in paths if path.is_file() and path.stat().st_size < MAX_FILE_BYTES}
    calls_tools = any(map(tools_in, Reproducer(command=script).commands(files)))
    # As `run`, the step that has a GPU: here the command may compile a kernel and start it too.
    fields = {"command": "true", "run": script if calls_tools else _USUAL_TOOLS, "bad": revision, "project": project}
    return Request(JobSpec.read(fields, "The revision"), files, local_repo)


def request_for_job(service: Service, revision: str, job_id: str) -> Request:
    with service.db.read() as session:
        job, files = find_job(session, job_id), files_of(session, job_id)
    fields: dict[str, Any] = job.spec.model_dump(exclude={"good", "find", "overrule", "suspects", "versions", "metric"})
    tree = _named_in(job, revision)
    fields["bad"] = root_of(tree) if tree else revision
    fields["build"] |= {"optimize": job.recipe.needs.optimize} if job.recipe else {}
    setup = job.setups.get(job.spec.reproducer.key)
    return Request(JobSpec.read(fields, "The revision"), files, job.local_repo, setup.usage if setup else Usage(), tree)


def _named_in(job: Job, revision: str) -> Tree | None:
    if (name := revision.strip().lower()) not in ("culprit", "parent"):
        return None
    if not ((end := job.conclusion) and end.commit):
        raise InputError(f"Job {job.id} has named no commit; give a revision in the place of '{name}'.")
    parent, culprit = job.spec.in_time(end.good_tree or end.good, end.bad_tree or end.bad)
    return tree_of(str(culprit if name == "culprit" else parent))


@dataclass(frozen=True)
class Shell:
    service: Service
    host: Host
    request: Request

    def run(self, argv: Sequence[str]) -> int:
        service, request, context = self.service, self.request, TaskContext(terminal.say)
        spec, others = request.spec, service.config.others_for(request.spec)
        pool, stores = GpuPool(service.settings, self.host), Stores(service, self.host)
        # An archive holds a stranger's programs, which run only in the sandbox.
        workshop = Workshop(stores, context, spec.project, request.local_repo, others, with_archives=False)
        preparation = Preparation(workshop, spec, request.files, [pool.equipment], request.usage)
        prepared = _as_release(preparation) or resolve_job(preparation)
        recipe, ends, store = prepared.setup.recipe, prepared.ends, stores.current
        runner = Runner(workshop, pool, recipe, request.files)
        on = Requirements.of(spec, prepared.setup.placement).model_copy(update={"gpus": ()})
        where = {"configuration": recipe.key, "on": on}
        if not (ends and ends.bad):
            *first, last = (
                OnToolchain(target=Release(version), with_assertions=version in prepared.setup.with_assertions, **where)
                for version in prepared.setup.offers[0]
            )
            for release in first:
                with suppress(InputError):  # it cannot be installed
                    return self._start(argv, runner, release)
            return self._start(argv, runner, last)
        commit = request.tree or Trees(ends.carried).of(ends.bad.commit)
        adopt(store, recipe, [commit.key], context)
        try:
            if digest := stored_digest(service, recipe, commit, store.id):
                return self._start(argv, runner, OnToolchain(target=commit, digest=digest, **where))
        except StoreError as error:
            stores.fall_back(error)
        except BuildLostError as lost:
            with service.db.write() as session:
                mark_lost(session, lost.digest, store.id)
        digest = build_here(workshop, commit, recipe)
        return self._start(argv, runner, OnToolchain(target=commit, digest=digest, **where))

    def _start(self, argv: Sequence[str], runner: Runner, where: OnToolchain) -> int:
        with runner.open(where) as toolchain, self.host.scratch() as scratch:
            sandbox = OpenSandbox(self.host.bwrap)
            tools, gpus = sandbox.mount(self.host.prefix, "host"), runner.executor(self.request.spec, where).gpus
            toolchain.attach(sandbox, scratch)
            sandbox.env["LLVM_SYMBOLIZER_PATH"] = f"{tools}/bin/llvm-symbolizer"
            assert gpus
            if any(toolkit.kind == "ROCm" for toolkit in gpus.toolkits):  # the command may start a kernel
                gpus = replace(gpus, amd_runtime=runner.pool.toolkits.amd_runtime)
            gpus.attach(sandbox, scratch, tools, runner.context)
            return sandbox.run_here(argv)


def _as_release(preparation: Preparation) -> Prepared | None:
    """None unless the revision is a prebuilt release. Any other is built from its tag."""
    spec, project = preparation.spec, preparation.workshop.project
    is_other = project.is_local and not (project.releases or Path(project.repo, "llvm/CMakeLists.txt").exists())
    if not (spec.bad and release_in(spec.bad)) or is_other:
        return None
    try:
        return Prepared(replace(preparation, spec=spec.model_copy(update={"versions": (spec.bad,)})).for_releases())
    except NoSuchReleaseError:
        return None
