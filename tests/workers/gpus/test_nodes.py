"""Jobs that need a GPU, on nodes with stand-in drivers."""

from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest

from app.config import Limits
from app.jobs.results import job_result
from app.jobs.resuming import Changes, resume
from app.jobs.submission import Origin, cancel
from app.model.builds.needs import infer_needs
from app.model.nodes import Requirements
from app.model.submission import Submission
from app.queue import leases
from app.queue.sweeper import sweep
from tests.support.inline import InlineNode
from tests.support.processes import culprit
from tests.support.projects import BAD, GOOD, make_history
from tests.support.releases import learned
from workers.context import TaskContext
from workers.gpus.setup import GpuSetup
from workers.run.executor import Executor
from workers.run.toolchain import Toolchain

A100, H100 = "A100,8,0", "H100,9,0"
ON_GPU = {"command": "true", "run": "tool", "gpu": "nvidia"}


@pytest.fixture
def history(repo):
    return make_history(repo, [GOOD] * 2 + [BAD] * 2)


@pytest.fixture
def node_with(install, service, host):
    def make(*cards):
        install(*cards)
        return InlineNode(service, host)

    return make


@pytest.fixture
def llvm(host):
    """The build tools hold a real llc and clang."""
    return Toolchain(host.prefix, True)


@pytest.fixture
def executor(host):
    def make(node, **fields):
        spec = Submission(**fields)
        gpus = GpuSetup.for_job(node.pool, spec, {}, infer_needs(spec, {}), Requirements(gpus=spec.gpu))
        return Executor(spec, {}, host, Limits(), TaskContext(), gpus)

    return make


def ends(history):
    return {"good": history.commits[0], "bad": "main"}


def nodes_that(job, kind):
    return {step.node for step in job.steps if step.kind == kind and step.state == "done"}


def test_a_node_without_a_gpu_builds_for_one_that_fits(node_with, history):
    plain, wrong = node_with(), node_with(A100)
    job_id = plain.submit(**ends(history), **ON_GPU | {"gpu": "sm_90"})
    plain.finish(job_id)
    waiting = wrong.finish(job_id)
    assert waiting.waiting_for == "a worker with a GPU (sm_90)"
    assert waiting.cost.builds == 0

    right = node_with(H100)
    while plain.step() or right.step():
        pass
    job = job_result(plain.service, job_id)
    assert job.conclusion.commit == history.commits[2]
    assert (nodes_that(job, "build"), nodes_that(job, "run")) == ({plain.node.id}, {right.node.id})


def test_a_job_and_its_successor_stay_on_one_model(node_with, history):
    first, second = node_with(A100), node_with(H100)
    job_id = first.submit(**ends(history), **ON_GPU, budget={"builds": 1})
    while first.step().task.kind != "run":
        pass
    while second.step() or first.step():
        pass
    successor = resume(first.service, job_id, Changes(budget={"builds": 60}), Origin())
    while second.step() or first.step():
        pass
    for job in (job_result(first.service, job_id), job_result(first.service, successor)):
        assert job.placement.gpu == "A100 with driver 580.1"
        assert nodes_that(job, "run") == {first.node.id}
    assert job.conclusion.commit == history.commits[2]


@pytest.mark.parametrize("resumed", [False, True], ids=["an open job", "its successor"])
def test_after_a_driver_upgrade_a_job_tests_its_pair_on_the_new_one(node_with, history, monkeypatch, resumed):
    old = node_with(H100)
    job_id = old.submit(**ends(history), **ON_GPU)
    old.until(job_id, lambda job: job.progress.commits_left == 1)
    old.retire()
    monkeypatch.setattr("pynvml.nvmlSystemGetDriverVersion", lambda: "590.2")
    new = node_with(H100)
    if resumed:
        cancel(new.service, job_id)
    sweep(new.service)
    job = new.go_on(job_id) if resumed else new.finish(job_id)
    assert (job.conclusion.commit, job.placement.gpu) == (history.commits[2], "H100 with driver 590.2")
    assert {step.subject for step in job.steps if step.kind == "run" and step.node == new.node.id} > {
        *history.commits[1:3]
    }


def test_a_job_waits_for_its_model_and_its_successor_takes_another(node_with, history):
    first = node_with(A100)
    job_id = first.submit(**ends(history), **ON_GPU)
    first.until(job_id, lambda job: job.cost.runs)
    first.retire()
    second = node_with(H100)
    sweep(second.service)
    assert second.finish(job_id).waiting_for == "a worker with a GPU (A100)"
    assert second.go_on(job_id).conclusion.commit == history.commits[2]


def test_an_unwell_gpu_gives_no_verdict_and_rests_until_it_passes(node_with, history, driver):
    unwell, spare = node_with(H100), node_with(H100)
    job_id = unwell.submit(**ends(history), **ON_GPU)
    while (work := unwell.claim()).task.kind != "run":
        leases.report(unwell.service, work.lease, *unwell.perform(work))
    (mark := driver / unwell.pool.equipment.gpus[0].id).touch()
    leases.report(unwell.service, work.lease, *unwell.perform(work))
    unwell.pool.recheck()
    unwell.announce()
    assert "cuInit returned 999" in unwell.node.equipment.gpus[0].fault
    assert job_result(unwell.service, job_id).cost.runs == 0

    while (job := job_result(unwell.service, job_id)).conclusion is None:
        unwell.step()
        spare.step()
    assert job.conclusion.commit == history.commits[2]
    assert nodes_that(job, "run") == {spare.node.id}

    mark.unlink()
    unwell.pool.recheck()
    assert unwell.pool.equipment.gpus[0].fault is None


def test_only_the_run_step_sees_a_gpu_and_only_one(node_with, executor, llvm):
    node = node_with(H100, H100)
    show = "echo $CUDA_VISIBLE_DEVICES $OMP_TARGET_OFFLOAD"
    run = executor(node, command=show, run=show, control=show, gpu="nvidia").run(llvm)
    outputs = {step.name: step.output.strip() for step in run.steps}
    assert outputs == {"command": "", "run": f"{node.pool.equipment.gpus[0].id} MANDATORY", "control": ""}


def test_a_gpu_runs_one_reproducer_at_a_time(node_with, executor, llvm):
    node, clock = node_with(H100), "date +%s.%N; sleep 0.3; date +%s.%N"
    with ThreadPoolExecutor() as pool:
        runs = pool.map(lambda _: executor(node, **ON_GPU | {"run": clock}).run(llvm), range(3))
    spans = sorted(tuple(map(float, run.outcome.output.split())) for run in runs)
    assert all(earlier[1] <= later[0] for earlier, later in pairwise(spans))


def test_a_hung_kernel_times_out_and_frees_the_gpu(node_with, executor, llvm):
    node = node_with(H100)
    assert executor(node, **ON_GPU | {"run": "sleep 600", "timeout": 2}).run(llvm).outcome.timed_out
    assert executor(node, **ON_GPU | {"run": "true"}).run(llvm).outcome.succeeded


@pytest.mark.parametrize("tool", ["llc", "clang"])
def test_a_verdict_needs_a_kernel_from_the_same_toolchain(node_with, executor, llvm, tmp_path, tool):
    node = node_with(H100)
    job = {"command": f"{tool} --version -mcpu=sm_90", "run": "true", "gpu": "nvidia"}
    broken = tmp_path / "broken" / "bin" / tool
    broken.parent.mkdir(parents=True)
    broken.write_text("#!/bin/sh\necho not PTX > kernel.out\n")
    broken.chmod(0o755)

    def verdict(toolchain, **more):
        run = executor(node, **job | more).run(toolchain)
        return learned(Submission(**job | more), []).judge(run)

    assert verdict(llvm).verdict == "good"
    assert verdict(Toolchain(tmp_path / "broken", True)) == (
        "other",
        "the toolchain's own test kernel did not run on the GPU: error: cuModuleLoad returned 218",
    )
    assert verdict(Toolchain(tmp_path / "broken", True), canary=False).verdict == "good"
    assert node.pool.equipment.gpus[0].fault is None


def test_run_bisects_on_a_gpu_and_says_at_once_when_there_is_none(install, history, monkeypatch):
    install(H100)
    job = ["run", "--good", history.commits[0], "--bad", "main", "--command", "true", "--run", "tool", "--gpu", "sm_90"]
    assert history.commits[2] in culprit(*job).stdout
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    refused = culprit(*job)
    assert refused.returncode == 3
    assert "a GPU (sm_90)" in refused.stderr
