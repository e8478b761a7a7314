"""Who may read the pages and send their forms."""

import pytest

from app.jobs.listing import list_jobs
from app.jobs.results import job_result
from app.tokens import create_token
from tests.support.projects import BAD, GOOD, UNBUILDABLE, make_history

READS = ["", "/report.md", "/log", "/steps/1/log", "/files/in.ll"]
PRIVATE = ["/", "/jobs", "/nodes", "/form/examples/hang"]
POSTS = ["/jobs", "/form/draft", "/form/plan", "/jobs/{}/cancel", "/jobs/{}/resume", "/jobs/{}/overrule/abc1234"]


@pytest.fixture
def job(node):
    return node.submit(title="Private matter", files={"in.ll": "; private"})


@pytest.fixture
def public(monkeypatch):
    monkeypatch.setenv("CULPRIT_PUBLIC_PAGES", "true")


def test_a_stranger_is_sent_to_sign_in_and_back(site, visit, job):
    stranger = visit()
    for address in PRIVATE + [f"/jobs/{job}{rest}" for rest in [*READS, "/changes"]]:
        answer = stranger.get(address)
        assert (answer.status_code, answer.headers["location"]) == (303, f"/sign-in?next={address}")
    assert {stranger.post(address.format(job)).status_code for address in POSTS} == {401}

    wrong = stranger.post("/sign-in", data={"token": "culprit_guess"})
    assert wrong.status_code == 401
    assert "culprit_guess" not in wrong.text
    right = stranger.post("/sign-in", data={"token": f" {site.token}\r\n", "next": f"/jobs/{job}"})
    assert "Private matter" in stranger.get(right.json()["location"]).text
    assert "HttpOnly" in right.headers["set-cookie"]
    stranger.post("/sign-out")
    assert stranger.get("/jobs").status_code == 303


def test_signing_in_leads_nowhere_else_and_keeps_to_https(site, visit):
    for elsewhere in ("//example.org", "https://example.org", "/\\example.org", "/\t/example.org", "javascript:1"):
        form = {"token": site.token, "next": elsewhere}
        answer = visit().post("/sign-in", data=form, headers={"Origin": "https://culprit.example.org"})
        assert answer.json() == {"location": "/"}
        assert "Secure" in answer.headers["set-cookie"]


def test_public_reading_opens_a_jobs_pages_and_nothing_else(public, node, visit, job):
    node.step()
    stranger = visit()
    assert {stranger.get(f"/jobs/{job}{rest}").status_code for rest in READS} == {200}
    page = stranger.get(f"/jobs/{job}").text
    assert "Private matter" in page
    assert "<form" not in page
    assert node.node.id not in page
    assert {stranger.get(address).status_code for address in PRIVATE} == {303}
    assert {stranger.post(address.format(job)).status_code for address in POSTS} == {401}
    assert stranger.get(f"/api/v1/jobs/{job}").status_code == 401


def test_every_form_refuses_a_forged_post(service, client, job):
    for address in [*POSTS, "/sign-in", "/sign-out"]:
        plain = client.build_request("POST", address.format(job), data={"command": "tool", "verdict": "bad"})
        del plain.headers["X-Culprit-Page"]
        assert client.send(plain).status_code == 403
        assert client.post(address.format(job), headers={"Sec-Fetch-Site": "same-site"}).status_code == 403
    assert client.post(f"/api/v1/jobs/{job}/cancel").status_code == 401  # the API takes no cookie
    assert [found.state for found in list_jobs(service).jobs] == ["queued"]


def test_scopes_and_limits_hold_on_pages(service, visit, job):
    reader = visit(create_token(service.db, "reader", ["read"]))
    assert "Run again" not in reader.get(f"/jobs/{job}").text
    assert {reader.post(address.format(job)).status_code for address in POSTS} == {403}

    user = visit(create_token(service.db, "user", open_jobs=1))
    assert "/cancel" not in user.get(f"/jobs/{job}").text
    assert user.post(f"/jobs/{job}/cancel").status_code == 403
    assert user.post(f"/jobs/{job}/overrule/abc1234", data={"verdict": "bad"}).status_code == 403
    assert job_result(service, job).state == "queued"
    assert user.post("/jobs", data={"command": "tool"}).status_code == 200
    refused = user.post("/jobs", data={"command": "tool"})
    assert refused.status_code == 429
    assert "open" in refused.json()["errors"][""]


def test_pages_have_a_strict_policy_and_no_secret(service, node, site, client):
    service.settings.callback_hosts = ("http://127.0.0.1:1",)
    job = node.submit(callback="http://127.0.0.1:1/hook?key=callback-secret")
    for address in ["/", f"/?again={job}", "/jobs", "/nodes", f"/jobs/{job}", "/sign-in", "/jobs/unknown", "/nowhere"]:
        answer = client.get(address)
        assert answer.headers["content-type"].startswith("text/html")
        assert "default-src 'none'" in answer.headers["content-security-policy"]
        assert "unsafe" not in answer.headers["content-security-policy"]
        assert site.token not in answer.text
        assert "callback-secret" not in answer.text
    assert all(
        path.startswith(("/api/", "/healthz", "/metrics")) for path in client.get("/openapi.json").json()["paths"]
    )


def test_a_token_that_may_not_read_cannot_copy_a_job_through_a_form(service, visit, job):
    submitter = visit(create_token(service.db, "blind", ["submit"]))
    copying = {"command": "tool", "earlier": job, "file_list": '[{"name": "in.ll", "kept": "in.ll"}]'}
    assert {submitter.post(address.format(job), data=copying).status_code for address in POSTS} == {403}


def test_a_public_page_shows_no_failed_build_of_another_project(public, node, visit, repo, tmp_path):
    fork = make_history(tmp_path / "fork", [UNBUILDABLE])
    private = node.bisect(fork, bad="main")
    shown = node.bisect(good=make_history(repo, [GOOD, BAD]).commits[0], bad="main")
    logs = [visit().get(f"/jobs/{each.id}/commits/{fork.commits[0]}/log").text for each in (private, shown)]
    assert ["syntax error" in log for log in logs] == [True, False]


def test_a_reader_starts_at_the_list_and_is_not_told_to_resume(service, node, visit, client, repo):
    stopped = node.bisect(good=make_history(repo, [GOOD] + [BAD] * 3).commits[0], bad="main", budget={"builds": 1})
    reader = visit(create_token(service.db, "reader", ["read"]))
    assert reader.get("/", follow_redirects=True).url.path == "/jobs"
    assert ["Resume the job" in each.get(f"/jobs/{stopped.id}").text for each in (client, reader)] == [True, False]


def test_a_token_that_replaces_a_lost_one_stops_its_jobs(service, visit):
    lost, new, other = (visit(create_token(service.db, name)) for name in ("kim", "kim", "lee"))
    address = lost.post("/jobs", data={"command": "tool"}).json()["location"]
    assert f"{address}/cancel" in new.get(address).text
    assert [each.post(f"{address}/cancel").status_code for each in (other, new)] == [403, 200]
