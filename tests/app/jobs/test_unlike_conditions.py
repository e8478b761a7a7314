"""Evidence from another node, configuration or version never names a commit."""

import pytest

from app.jobs.results import job_result
from app.queue.sweeper import sweep
from tests.support.inline import InlineNode
from tests.support.projects import AS_LLC, BAD, GOOD, make_history
from workers.building import recipes
from workers.building.identity import build_tools
from workers.run.executor import Executor

TIME = {"pattern": r"took (\d+)"}


@pytest.fixture
def node_at(service, host, monkeypatch):
    """Makes nodes whose runs find their slowness, in per cent, in the file `slowness`."""
    lay_out, working = Executor._lay_out, []

    def with_slowness(self, folder, *more):
        lay_out(self, folder, *more)
        (folder / "work/slowness").write_text(str(working[-1].slowness))

    class Node(InlineNode):
        def perform(self, work):
            working.append(self)
            return super().perform(work)

    def make(slowness):
        (node := Node(service, host)).slowness = slowness
        return node

    monkeypatch.setattr(Executor, "_lay_out", with_slowness)
    return make


def taking(*times):
    return [f"echo took $(( {time} * $(cat slowness) ))" for time in times]


def until_half_way(node, job_id):
    node.until(job_id, lambda job: len(job.progress.verdicts) >= 3)


def last_runs(job, count):
    return [(step.subject, step.node) for step in job.steps if step.kind == "run" and len(step.subject) == 40][-count:]


def test_a_slower_node_that_takes_over_measures_anew(node_at, repo):
    commits = make_history(repo, taking(*[100] * 13, *[130] * 3)).commits
    fast = node_at(100)
    until_half_way(fast, job_id := fast.submit(good=commits[0], bad="main", metric=TIME))
    fast.retire()
    slow = node_at(130)
    sweep(slow.service)
    job = slow.finish(job_id)
    assert job.conclusion.commit == commits[13]
    assert last_runs(job, 5) == [(commits[number], slow.node.id) for number in (13, 12, 13, 12, 13)]
    assert any(slow.node.id in note for note in job.conclusion.notes)
    assert len(built := [step.subject for step in job.steps if step.kind == "build" and step.state == "done"]) == len(
        {*built}
    )


def test_measurements_stay_on_one_node_while_others_build(node_at, repo):
    commits = make_history(repo, taking(*[100] * 13, *[130] * 3)).commits
    fast, slow = node_at(100), node_at(130)
    job_id = fast.submit(good=commits[0], bad="main", metric=TIME)
    fast.until(job_id, lambda job: job.cost.runs)
    while slow.step() or fast.step():
        pass
    job = job_result(fast.service, job_id)
    assert job.conclusion.commit == commits[13]
    assert {step.node for step in job.steps if step.kind == "run" and step.state == "done"} == {fast.node.id}
    assert slow.node.id in {step.node for step in job.steps if step.kind == "build"}


SLOW_NODES_TIME_OUT = ["test $(cat slowness) = 100 || exit 124"] * 13 + ["exit 124"] * 3


def test_a_time_out_on_a_slower_node_blames_no_commit(node_at, repo):
    commits = make_history(repo, SLOW_NODES_TIME_OUT).commits
    fast, slow = node_at(100), node_at(130)
    job = fast.until(fast.submit(good=commits[0], bad="main"), lambda job: job.cost.runs)
    while job.state == "running":  # the slow one asks first whenever a later commit is to be run
        assert (job.steps[-1].subject in commits[10:] and slow.step()) or fast.step()
        job = job_result(fast.service, job.id)
    assert job.conclusion.commit == commits[13]


def test_a_node_that_slows_down_blames_no_commit(node_at, repo):
    commits = make_history(repo, SLOW_NODES_TIME_OUT).commits
    node = node_at(100)
    until_half_way(node, job_id := node.submit(good=commits[0], bad="main", budget={"runs": 100}))
    node.slowness = 130
    job = node.finish(job_id)
    assert (job.state, job.conclusion.commit) == ("finished", None)


def store_richer(node, commits, *numbers):
    """As a job that needs one more back end leaves them."""
    for good, bad in zip(numbers[::2], numbers[1::2], strict=True):
        fields = {
            "command": "llc",
            "build": {"backends": ["X86", "ARM"], "optimize": False},
            "good": commits[good],
            "bad": commits[bad],
        }
        node.bisect(**fields, metric={"pattern": "(none)"})


def test_a_richer_build_that_hides_the_failure_blames_no_commit(node, repo):
    hidden = f"[[ $BACKENDS = *ARM* ]] && exit; {BAD}"
    commits = make_history(repo, [GOOD] * 3 + [hidden] * 13, AS_LLC).commits
    store_richer(node, commits, 8, 11)
    assert node.bisect(command="llc", good=commits[0], bad="main").conclusion.commit == commits[3]
    store_richer(node, commits, 0, 14)
    job = node.bisect(command="llc", good=commits[0], bad=commits[14], budget={"attempts": 3})
    assert job.conclusion.commit == commits[3]


def test_richer_builds_without_the_bad_end_leave_the_pair_to_the_job(node, repo):
    commits = make_history(repo, [GOOD] * 21 + [BAD] * 11, AS_LLC).commits
    store_richer(node, commits, 20, 21)
    job = node.bisect(command="llc", good=commits[0], bad="main")
    assert job.conclusion.commit == commits[21]
    assert {step.subject for step in job.steps if step.kind == "build"} >= {commits[20], commits[21]}


def test_richer_builds_that_show_the_whole_change_spare_all_builds(node, repo):
    commits = make_history(repo, [GOOD] * 2 + [BAD] * 2, AS_LLC).commits
    store_richer(node, commits, 0, 1, 2, 3)
    job = node.bisect(command="llc", good=commits[0], bad="main")
    assert (job.conclusion.commit, job.cost.builds, job.cost.build_cpu_seconds) == (commits[2], 0, 0)
    assert any("llc, ARM, X86" in note for note in job.conclusion.notes)


@pytest.fixture
def upgrade(service, host, monkeypatch):
    """Replaces a node by one that tells each build something else."""

    def replace(node):
        monkeypatch.setitem(recipes.ENVIRONMENT, "CFLAGS", "-O1")
        build_tools.cache_clear()
        node.retire()
        upgraded = InlineNode(service, host)
        sweep(service)
        return upgraded

    yield replace
    build_tools.cache_clear()


def test_a_changed_recipe_uses_no_older_build(node, repo, upgrade):
    commits = make_history(repo, [GOOD] * 2 + [BAD] * 2).commits
    first = node.bisect(good=commits[0], bad="main")
    assert upgrade(node).bisect(good=commits[0], bad="main").cost.builds == first.cost.builds


def test_an_open_job_goes_on_after_an_upgrade_and_builds_its_pair_anew(node, repo, upgrade):
    commits = make_history(repo, [GOOD] * 9 + [BAD] * 7).commits
    job_id = node.submit(good=commits[0], bad="main")
    node.until(job_id, lambda job: job.progress.commits_left == 1)
    upgraded = upgrade(node)
    job = upgraded.finish(job_id)
    assert job.conclusion.commit == commits[9]
    rebuilt = {step.subject for step in job.steps if step.kind == "build" and step.node == upgraded.node.id}
    assert rebuilt >= {commits[8], commits[9], commits[15]}
