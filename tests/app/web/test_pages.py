"""What the job page, the list and the nodes page say."""

import hashlib
import subprocess

import pytest
from bs4 import BeautifulSoup

from app.db.models import Job, Node, TaskRecord, now
from app.jobs.results import job_result
from app.jobs.submission import cancel
from app.model.gpu.equipment import Equipment, Gpu
from app.model.history import pack
from app.model.result import CommitVerdict, Progress, ReleaseVerdict
from app.model.targets import Commit
from app.planner.tasks import BuildTarget
from tests.support.pages import texts
from tests.support.projects import BAD, GATED, GOOD, UNBUILDABLE, gated, make_history


def test_each_conclusion_leads_its_page_and_can_be_found_in_the_list(repo, node, client):
    commits = make_history(repo, [GOOD, UNBUILDABLE, BAD, GOOD, BAD]).commits
    jobs = {
        "Narrowed to a range": node.bisect(good=commits[0], bad=commits[2]),
        "Not reproduced": node.bisect(bad=commits[3], budget={"attempts": 1}),
        "No good revision": node.bisect(good=commits[2], bad=commits[4], overrule={commits[3]: "bad"}),
        "Failed": node.bisect(good="nonesuch"),
    }
    for heading, job in jobs.items():
        sentence = job.error.message if job.error else job.conclusion.summary
        assert texts(client, f"/jobs/{job.id}", "#answer :is(.state, h2)") == [heading, sentence]
        assert texts(client, f"/jobs?show={job.conclusion.kind if job.conclusion else job.state}", ".why") == [sentence]
    candidates = texts(client, f"/jobs/{jobs['Narrowed to a range'].id}", ".candidates li")
    assert candidates == [f"{commits[n][:12]} Change {n}" for n in (1, 2)]

    first, _ = (node.bisect(title=title, good=commits[3], bad="main") for title in ("First", "Second"))
    assert texts(client, "/jobs?search=FIRST+change", ".name, .listed .tag") == ["First", "2 jobs share this commit"]
    assert texts(client, f"/jobs?commit={commits[4]}", ".name") == ["Second", "First"]
    assert texts(client, f"/jobs/{first.id}", "#alike a") == ["Second", "See all"]
    assert texts(client, "/jobs?search=absent", ".empty h2") == ["No job matches"]


def test_the_list_pages_and_keeps_its_filters(node, client):
    assert texts(client, "/jobs", ".empty h2") == ["No jobs yet"]
    node.submit(title="other")
    for number in range(51):
        node.submit(title=f"a&b {number}")
    older = BeautifulSoup(client.get("/jobs?search=a%26b").text, "html.parser").select_one(".more a")["href"]
    assert texts(client, older, ".name") == ["a&b 0"]


@pytest.mark.parametrize("database", ["home", "production"])
def test_a_range_of_100000_commits_makes_a_small_true_picture(database, request):
    request.getfixturevalue(database)
    service, node, client = map(request.getfixturevalue, ("service", "node", "client"))
    commits = [hashlib.sha1(str(number).encode()).hexdigest() for number in range(100_001)]
    judged = [CommitVerdict(commit=commits[p], position=p, verdict=v) for p, v in ((50_000, "good"), (75_000, "bad"))]
    job_id = node.submit()
    with service.db.write() as session:
        job = session.get(Job, job_id)
        job.state, job.commits = "running", pack(commits)
        job.releases = (
            ReleaseVerdict(version="17.0.6", verdict="good"),
            ReleaseVerdict(version="18.1.8", verdict="bad"),
        )
        job.progress = Progress(
            commits=100_001,
            window=(50_000, 75_000),
            commits_left=25_000,
            builds_left=15,
            seconds_left=7200,
            verdicts=judged,
        )
        task = BuildTarget(target=Commit(commits[62_500]), build_tools=node.node.build_tools)
        session.add(TaskRecord(job_id=job_id, task=task, kind="build", state="running", started_at=now()))

    html = client.get(f"/jobs/{job_id}").text
    page = BeautifulSoup(html, "html.parser")
    assert len(html) < 20_000
    marks = [(*path["class"], path["d"].split()[0]) for path in page.select("#strip path")]
    assert marks == [("good", "M50.0"), ("testing", "M62.5"), ("bad", "M75.0")]
    assert texts(client, f"/jobs/{job_id}", "#progress h2, #progress p span, #releases li") == [
        "25,000 commits left of 100,000",
        "About 15 more builds",
        "about 2.0 h to go",
        "17.0.6 good",
        "18.1.8 bad",
    ]
    assert texts(client, "/jobs", ".why") == ["25,000 commits left of 100,000"]
    assert texts(client, "/nodes", "#queue .state") == ["Running"]


def test_nodes_show_their_gpus_and_the_queue_what_it_waits_for(service, node, client, repo):
    card = Gpu(id="1", model="A100", architecture="sm_80", driver="550", fault="ECC error")
    with service.db.write() as session:
        alike = {"private": False, "seen_at": node.node.seen_at, "build_tools": node.node.build_tools}
        session.add(Node(id="gpu-1", store="other", equipment=Equipment(gpus=[card]), **alike))
    make_history(repo, [GOOD, BAD])
    waiting = node.bisect(title="Needs a card", run="./a.out", gpu="sm_90").id
    node.submit(title="At work")
    node.claim()

    assert texts(client, "/nodes", "#node-gpu-1 :is(.state, .tag, .error)") == [
        "Idle",
        "sm_80",
        "Out of service: ECC error",
    ]
    assert texts(client, "/nodes", f"#node-{node.node.id} :is(.state, a)") == ["Working", "At work"]
    assert texts(client, "/nodes", f"#job-{waiting} p") == ["For a worker with a GPU (sm_90)"]
    assert texts(client, f"/jobs/{waiting}", "#answer h2") == ["Waiting for a worker with a GPU (sm_90)"]


def test_overruling_an_open_job_replaces_it(service, node, client):
    job = node.submit()
    successor = client.post(f"/jobs/{job}/overrule/abc1234", data={"verdict": "skip"}).json()["location"]
    assert job_result(service, job).state == "cancelled"
    assert job_result(service, successor.rpartition("/")[2]).spec.overrule == {"abc1234": "skip"}


def test_wrong_addresses_get_a_sentence(node, client):
    job = node.submit()
    addresses = {
        "/jobs/unknown": 404,
        "/jobs/%00": 404,
        "/jobs/unknown/changes": 404,
        "/?again=unknown": 404,
        "/form/examples/unknown": 404,
        f"/jobs/{job}/files/unknown": 404,
        f"/jobs/{job}/steps/99999999999999999999/log": 422,
        "/jobs?show=unknown": 422,
        "/jobs?search=%00": 422,
    }
    for address, status in addresses.items():
        answer = client.get(address)
        assert answer.status_code == status, address
        assert BeautifulSoup(answer.text, "html.parser").select_one("main p").text.endswith(".")


def test_a_cancelled_job_shows_the_edges_of_its_range(service, repo, node, client):
    commits = make_history(repo, [GOOD] + [BAD] * 150).commits
    job = node.until(node.submit(good=commits[0], bad="main"), lambda job: job.progress.commits)
    cancel(service, job.id)
    first, last = commits[1][:12], commits[-1][:12]
    assert texts(client, f"/jobs/{job.id}", ".candidates li") == [first, "148 more", last]
    (listing,) = texts(client, f"/jobs/{job.id}", "#git-log")
    assert subprocess.check_output(listing.split(), cwd=repo, text=True).count("\n") == 150


def test_an_error_that_comes_before_ninjas_own_line_is_shown(repo, node, client):
    files = gated("echo 'gate: error: no licence left'; exit 1")
    files["CMakeLists.txt"] = GATED.replace("+x bin/tool)", "+x bin/tool USES_TERMINAL)")
    job = node.bisect(good=make_history(repo, [GOOD, BAD], files).commits[0], bad="main")
    assert "does not build: gate: error: no licence left" in texts(client, f"/jobs/{job.id}", "#answer h2")[0]


def test_a_failed_job_logs_why(node, repo, caplog):
    make_history(repo, [GOOD])
    with caplog.at_level("INFO", "app"):
        job = node.bisect(good="nonesuch")
    assert f"Job {job.id} is failed: {job.error.message}" in caplog.messages
