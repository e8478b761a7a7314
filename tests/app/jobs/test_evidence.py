"""The checks before a commit is named, what a conclusion tells, and going on from an earlier job."""

import json
import shlex

import pytest

from app.jobs.results import job_result
from app.jobs.submission import cancel
from app.report.document import evidence
from tests.support.processes import culprit
from tests.support.projects import BAD, GOOD, UNBUILDABLE, make_history, tool_files
from workers.run.executor import Executor


def verdict_on(job, commit):
    return next(verdict for verdict in job.progress.verdicts if verdict.commit == commit)


@pytest.fixture
def counted(monkeypatch):
    """Makes a script that fails on every nth run of the job, so that no test depends on luck."""
    lay_out, runs = Executor._lay_out, iter(range(1, 10_000))

    def numbered(self, folder):
        lay_out(self, folder)
        (folder / "work/number").write_text(str(next(runs)))

    monkeypatch.setattr(Executor, "_lay_out", numbered)
    return lambda nth: f"if (( $(cat number) % {nth} == 0 )); then {BAD}; fi"


def test_a_flaky_failure_costs_runs_and_not_builds(node, repo, counted):
    commits = make_history(repo, [GOOD] * 10 + [counted(3)] * 6).commits
    job = node.bisect(good=commits[0], bad="main")
    assert job.conclusion.commit == commits[10]
    assert 0.99 <= job.conclusion.confidence < 1
    assert any(sentence.startswith("Confidence") for sentence in evidence(job.conclusion))
    assert job.cost.builds <= 8
    assert verdict_on(job, commits[9]).runs >= 10


def test_passes_at_the_bad_end_do_not_end_the_job(node, repo, counted):
    commits = make_history(repo, [GOOD, counted(5)]).commits
    assert node.bisect(good=commits[0], bad="main").conclusion.commit == commits[1]


def test_both_sides_are_run_again_and_the_good_end_is_not_built(node, repo):
    commits = make_history(repo, [GOOD] * 9 + [BAD] * 7).commits
    job = node.bisect(good=commits[0], bad="main")
    assert verdict_on(job, commits[9]).failures >= 2
    assert (verdict_on(job, commits[8]).runs >= 2, verdict_on(job, commits[8]).failures) == (True, 0)
    assert commits[0] not in [step.subject for step in job.steps]


def test_blame_is_withheld_from_an_identical_toolchain(node, repo, counted):
    history = make_history(repo, [f"if (( $(cat number) <= 3 )); then {BAD}; fi"])
    history.commit("Reword the manual", {"manual.md": "Better words"})
    found = node.bisect(good="main~1", bad="main").conclusion
    assert (found.kind, found.commit) == ("inconclusive", None)
    assert "identical" in found.summary


def test_failed_builds_are_remembered_across_jobs(node, repo):
    commits = make_history(repo, [GOOD] * 2 + [UNBUILDABLE] * 3 + [BAD] * 2).commits
    first, second = (node.bisect(good=commits[0], bad="main", command=command) for command in ("tool", "tool again"))
    assert first.conclusion.candidates == second.conclusion.candidates == tuple(commits[2:6])
    assert second.cost.builds == 0


def parts(first="true", second="true"):
    """Two places in the tool that are far enough apart to be changed one at a time."""
    return {"tool.sh": tool_files("\n".join([first, *[f"# {line}" for line in range(9)], second]), 0)["tool.sh"]}


@pytest.mark.parametrize(
    ("later", "outcome"),
    [(parts(BAD, "echo"), "cures"), (parts(BAD, BAD), "does_not_cure"), (parts(f"echo; {BAD}"), "conflicts")],
)
def test_the_culprit_is_reverted_on_the_bad_end(node, repo, later, outcome):
    history = make_history(repo, [GOOD])
    good, faulty, _ = (history.commit("Change", files) for files in (parts(), parts(BAD), later))
    job = node.bisect(good=good, bad="main")
    assert (job.conclusion.commit, job.conclusion.revert) == (faulty, outcome)
    assert job.cost.builds == 3


@pytest.mark.parametrize(("budget", "words"), [({"builds": 3}, "3 builds"), ({"runs": 6}, "6 runs")])
def test_a_spent_budget_gives_the_range_and_a_new_job_goes_on(node, repo, budget, words):
    commits = make_history(repo, [GOOD] * 21 + [BAD] * 11).commits
    job = node.bisect(good=commits[0], bad="main", budget=budget)
    assert (job.conclusion.kind, words in job.conclusion.summary) == ("range", True)
    assert commits[21] in job.conclusion.candidates
    assert len(job.conclusion.candidates) < 31
    assert all(getattr(job.cost, name) <= limit for name, limit in budget.items())
    later = node.go_on(job.id, budget=dict.fromkeys(budget, 100))
    assert later.conclusion.commit == commits[21]
    assert job.cost.builds + later.cost.builds <= 8


def test_a_cancelled_job_gives_its_range(node, repo):
    commits = make_history(repo, [GOOD] * 21 + [BAD] * 11).commits
    job_id = node.submit(good=commits[0], bad="main")
    while len(job_result(node.service, job_id).progress.verdicts) < 4:
        assert node.step()
    cancel(node.service, job_id)
    job = node.finish(job_id)
    assert (job.state, job.conclusion.kind) == ("cancelled", "range")
    assert commits[21] in job.conclusion.candidates
    assert len(job.conclusion.candidates) < 31


@pytest.mark.parametrize(
    ("overrule", "candidates"), [({3: "good"}, [4]), ({2: "bad"}, [2]), ({3: "skip"}, [3, 4]), ({2: "skip"}, [2, 3])]
)
def test_a_verdict_can_be_overruled(node, repo, overrule, candidates):
    commits = make_history(repo, [GOOD] * 3 + [BAD] * 3).commits
    job = node.bisect(good=commits[0], bad="main")
    later = node.go_on(job.id, overrule={commits[number]: verdict for number, verdict in overrule.items()})
    assert later.conclusion.candidates == tuple(commits[number] for number in candidates)
    assert job_result(node.service, job.id).conclusion.commit == commits[3]


def test_the_range_can_be_extended(node, repo):
    commits = make_history(repo, [GOOD] * 2 + [BAD] * 7).commits
    job = node.bisect(good=commits[4], bad="main")
    assert job.conclusion.kind == "no_good_revision"
    later = node.go_on(job.id, good=commits[0])
    assert later.conclusion.commit == commits[2]
    assert not {step.subject for step in later.steps if step.kind in ("build", "run")} & set(commits[4:])


def test_the_conclusion_describes_the_culprit(home, repo, request):
    with (home / "culprit.toml").open("a") as config:
        config.write('web = "https://example.org/llvm"\n')
    history = make_history(repo, [GOOD] * 2)
    history.git("branch", "release/16.x")
    history.git("branch", "release/15.x")
    faulty = history.commit("[Fold] Narrow widths (#4321)", {"docs/fold.md": "new", **tool_files(BAD, 1)})
    history.git("branch", "release/17.x")
    history.git("revert", "--no-edit", faulty)
    revert = history.git("rev-parse", "HEAD")
    history.git("switch", "--quiet", "release/16.x")
    history.git("cherry-pick", "-x", faulty)

    found = request.getfixturevalue("node").bisect(good=history.commits[0], bad=faulty).conclusion
    (info,) = found.commits
    assert (info.commit, info.subject, info.author) == (faulty, "[Fold] Narrow widths (#4321)", "Culprit demo")
    assert (info.url, info.pull_request_url) == tuple(
        f"https://example.org/llvm/{p}" for p in (f"commit/{faulty}", "pull/4321")
    )
    assert info.files == ("docs/fold.md", "tool.sh")
    assert (info.release_branches, info.reverted_by) == (("release/16.x", "release/17.x"), revert)
    assert ("Width > 0" in found.output, found.good_output) == (True, "fine\n")


@pytest.mark.parametrize(
    "flags",
    [
        ["--bad-output", r"Width > \d' failed", "--timeout", "90", "--control", "test -f 'in put/a b.ll'"],
        ["--set", 'overrule={"main~3": "bad"}'],
    ],
)
def test_the_repeat_command_repeats_the_result(repo, tmp_path, flags):
    history = make_history(repo, [GOOD] * 3 + [BAD] * 3)
    (tmp_path / "in put").mkdir()
    (tmp_path / "in put/a b.ll").write_text("define")
    job = ["--good", history.commits[0], "--command", 'cat "in put"/* &&\ntool $PWD', "-f", "in put", *flags]
    first = json.loads(culprit("run", "--repo", repo, "--json", *job, cwd=tmp_path).stdout)["conclusion"]
    program, *arguments = shlex.split(first["repeat"])
    again = json.loads(culprit(*arguments, "--json", cwd=tmp_path).stdout)["conclusion"]
    assert program == "culprit"
    assert first["commit"] == again["commit"] == history.commits[2 if "--set" in flags else 3]
