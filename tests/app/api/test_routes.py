import base64
import contextlib
import http.client
import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import select

from app.api.body_limit import MAX_BODY_BYTES
from app.db.models import Token
from app.tokens import revoke_tokens
from tests.support.projects import BAD, GOOD, make_history
from tests.support.servers import wait_until

JOB = {"command": "tool"}


def refusal(answer):
    assert set(answer.json()) == {"error"}
    return answer.status_code, answer.json()["error"]["code"]


def events(answer):
    return (json.loads(line[5:]) for line in answer.iter_lines() if line.startswith("data:"))


def metric(api, name, **labels):
    families = text_string_to_metric_families(api.http.get(f"{api.url}/metrics").text)
    return sum(s.value for family in families for s in family.samples if (s.name, s.labels) == (name, labels))


def test_every_route_but_health_needs_a_live_token(api):
    paths = httpx.get(f"{api.url}/openapi.json").json()["paths"]
    assert api.http.get("/jobs").status_code == 200
    revoke_tokens(api.service.db, "tester")
    guarded = [
        (method, path) for path in paths for method in paths[path] if "healthz" not in path and "github" not in path
    ]
    assert len(guarded) >= 11
    for method, path in guarded:
        assert refusal(api.http.request(method, api.url + path)) == (401, "unauthorized")
    assert httpx.get(f"{api.url}/api/v1/jobs").headers["WWW-Authenticate"] == "Bearer"
    assert httpx.get(f"{api.url}/healthz").json() == {"status": "ok", "broker": True, "workers": 0}


def test_only_a_hash_of_a_token_is_stored(api):
    with api.service.db.read() as session:
        assert api.token.removeprefix("culprit_") not in str(session.execute(select(Token.__table__)).one())


def test_scopes_and_who_may_cancel(api):
    job_id, reader = api.submit(), api.with_token("read")
    assert reader.get(f"/jobs/{job_id}").status_code == 200
    assert refusal(reader.post("/jobs", json=JOB)) == (403, "forbidden")
    assert refusal(api.with_token("submit").get("/jobs")) == (403, "forbidden")
    assert refusal(api.with_token().post(f"/jobs/{job_id}/cancel")) == (403, "forbidden")
    assert reader.get(f"/jobs/{job_id}").json()["state"] == "queued"
    assert api.with_token("admin").post(f"/jobs/{job_id}/cancel").json()["state"] == "cancelled"
    assert api.http.post(f"/jobs/{api.submit()}/cancel").json()["state"] == "cancelled"


def test_reads_are_limited_for_each_token_and_leave_submissions_alone(api):
    limited = api.with_token(reads_per_minute=2)
    *allowed, refused = (limited.get("/jobs") for _ in range(3))
    assert [answer.status_code for answer in allowed] == [200, 200]
    assert refusal(refused) == (429, "limit_reached")
    assert 0 < int(refused.headers["Retry-After"]) <= 60
    assert limited.post("/jobs", json=JOB).status_code == 201
    assert api.http.get("/jobs").status_code == 200


@pytest.mark.parametrize("limit", ["submissions_per_minute", "open_jobs"])
def test_submission_limits_hold_under_concurrency(production, api, limit):
    limited = api.with_token(**{limit: 3})
    with ThreadPoolExecutor(8) as pool:
        answers = list(
            pool.map(lambda n: limited.post("/jobs", json=JOB, headers={"Idempotency-Key": f"{n}"}), range(8))
        )
    assert sorted(answer.status_code for answer in answers) == [201] * 3 + [429] * 5
    key, first = next((n, answer.json()["id"]) for n, answer in enumerate(answers) if answer.is_success)
    assert limited.post("/jobs", json=JOB, headers={"Idempotency-Key": f"{key}"}).json()["id"] == first
    assert limited.post(f"/jobs/{first}/resume").status_code == 429
    limited.post(f"/jobs/{first}/cancel")
    assert limited.post("/jobs", json=JOB).status_code == (201 if limit == "open_jobs" else 429)


def test_an_idempotency_key_belongs_to_one_job_of_one_token(production, api):
    key = {"Idempotency-Key": "nightly-7"}
    with ThreadPoolExecutor(4) as pool:
        ids = set(pool.map(lambda _: api.http.post("/jobs", json=JOB, headers=key).json()["id"], range(4)))
    assert len(ids) == 1
    assert refusal(api.http.post("/jobs", json={"command": "other"}, headers=key)) == (422, "invalid")
    assert len({api.http.post("/jobs", json=JOB, headers={"Idempotency-Key": ""}).json()["id"] for _ in range(2)}) == 2
    assert api.with_token().post("/jobs", json=JOB, headers=key).json()["id"] not in ids


def test_bad_input_names_its_field(production, api):
    for body, field in [
        ("{}", "command"),
        ('{"command": "x", "comand": "x"}', "comand"),
        ('{"command": "x", "bad_when": {"output": ["("]}}', "bad_when.0.output.0"),
        ('{"command": "x\\u0000"}', "command"),
        ('{"command": "x", "title": "\\ud800"}', "title"),
        ('{"command": "x", "timeout": NaN}', "timeout"),
        ('{"command": "x", "files": {"a": {"base64": "!"}}}', "files.a"),
        ('{"command": "x", "project": "gcc"}', "project"),
        ('{"command": ', None),
        ("[]", None),
    ]:
        answer = api.http.post("/jobs", content=body, headers={"Content-Type": "application/json"})
        assert (*refusal(answer), answer.json()["error"]["field"]) == (422, "invalid", field), body
    assert refusal(api.http.get("/jobs", params={"search": "\0"})) == (422, "invalid")
    for path in ("/jobs/nothing", "/jobs/%00/events", "/jobs/nothing/logs/raw", "/nothing"):
        assert refusal(api.http.get(path)) == (404, "not_found")
    assert refusal(api.http.delete("/jobs")) == (405, "method_not_allowed")
    assert api.http.get("/jobs").json()["jobs"] == []


@pytest.mark.parametrize(("length", "valid", "status"), [(MAX_BODY_BYTES + 1, True, 413), (1 << 20, False, 401)])
def test_a_refusal_does_not_wait_for_the_body(api, length, valid, status):
    headers = {"Content-Length": length, "Authorization": f"Bearer {api.token if valid else 'wrong'}"}
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", api.port, timeout=60)) as connection:
        connection.request("POST", "/api/v1/jobs", headers=headers)
        answer = connection.getresponse()
        assert (answer.status, list(json.load(answer))) == (status, ["error"])


def test_a_body_of_unannounced_length_is_limited_too(api):
    chunks = (b" " * (1 << 20) for _ in range((MAX_BODY_BYTES >> 20) + 1))
    assert refusal(api.http.post("/jobs", content=chunks)) == (413, "too_large")


def test_files_come_back_as_they_were_sent(api):
    source, binary = "int x;\r\n" * (50_000_000 // 8), bytes(range(256))
    job_id = api.submit(files={"big.ii": source, "in/a b.bc": {"base64": base64.b64encode(binary).decode()}})
    assert len(api.http.get(f"/jobs/{job_id}/files/big.ii").content) == 50_000_000
    answer = api.http.get(f"/jobs/{job_id}/files/in/a b.bc")
    assert (answer.content, answer.headers["Content-Type"]) == (binary, "application/octet-stream")
    assert refusal(api.http.get(f"/jobs/{job_id}/files/other")) == (404, "not_found")


def test_the_list_is_searched_filtered_and_paged(production, api):
    ids = [api.submit(title=title) for title in ("100% slower", "LICM crash", "GVN crash", "licm hang")]
    api.http.post(f"/jobs/{ids[1]}/cancel")

    def found(**query):
        return [ids.index(job["id"]) for job in api.http.get("/jobs", params=query).json()["jobs"]]

    assert found(search=" Licm ") == [3, 1]
    assert found(search="crash licm") == [1]
    assert found(search="%") == [0]
    assert found(search=ids[2]) == [2]
    assert found(state="Queued", project="LLVM") == [3, 2, 0]
    after = api.http.get("/jobs", params={"limit": 3}).json()["next"]
    api.submit()  # a newer job does not shift the pages
    assert found(after=after) == [0]


def test_events_follow_a_job_and_resume_without_repeats(api, node, repo):
    history = make_history(repo, [GOOD] * 3 + [BAD] * 2)
    path = f"/jobs/{api.submit(good=history.commits[0], bad='main')}/events"
    with api.http.stream("GET", path) as answer:
        stream = events(answer)
        assert next(stream)["state"] == "queued"
        node.step()
        seen = next(stream)
    while (newest := api.http.get(path.removesuffix("/events")).json())["version"] > seen["version"]:
        seen = newest
    with api.http.stream("GET", path, headers={"Last-Event-ID": str(seen["version"])}) as answer:
        node.finish(seen["id"])
        rest = list(events(answer))
    assert rest[0]["version"] > seen["version"]
    assert rest[-1]["conclusion"]["commit"] == history.commits[3]
    wait_until(lambda: metric(api, "culprit_event_streams") == 0)


def test_open_streams_hold_no_thread_and_no_connection(api):
    job_id = api.submit()
    with contextlib.ExitStack() as streams:  # more than either pool holds
        readers = [events(streams.enter_context(api.http.stream("GET", f"/jobs/{job_id}/events"))) for _ in range(60)]
        assert {next(reader)["state"] for reader in readers} == {"queued"}
        assert metric(api, "culprit_event_streams") == 60
        api.http.post(f"/jobs/{job_id}/cancel")
        assert [job["state"] for reader in readers for job in reader] == ["cancelled"] * 60


def test_logs_overruling_and_metrics_of_a_finished_job(api, node, repo):
    history = make_history(repo, [GOOD] * 3 + [BAD] * 2)
    job = node.finish(api.submit(good=history.commits[0], bad="main"))
    path, build = f"/jobs/{job.id}/logs", next(step for step in job.steps if step.kind == "build")
    first, *rest = api.http.get(path).json()["pieces"]
    page = api.http.get(path, params={"after": first["id"]}).json()
    assert page["pieces"] == rest != []
    assert api.http.get(path, params={"after": page["next"]}).json() == {"pieces": [], "next": page["next"]}
    own = "".join(piece["text"] for piece in (first, *rest) if piece["step"] == build.id)
    assert api.http.get(f"{path}/raw", params={"step": build.id}).text == own != ""
    assert f"==> {build.title}\n{own.rstrip()}" in api.http.get(f"{path}/raw").text

    again = api.http.post(f"/jobs/{job.id}/resume", json={"overrule": {history.commits[3]: "skip"}}).json()
    assert again["continues"] == job.id
    assert metric(api, "culprit_work", kind="resolve", state="pending") == 1
    assert node.finish(again["id"]).conclusion.candidates == tuple(history.commits[3:])
    assert metric(api, "culprit_jobs", state="finished") == 2
    assert metric(api, "culprit_conclusions", kind="culprit") == 1
    assert metric(api, "culprit_workers") == 1
    assert metric(api, "culprit_request_seconds_count", method="GET", route="/api/v1/jobs/{id}/logs", status="200") == 3


def test_a_draft_is_read_and_nothing_is_stored(api):
    draft = api.http.post("/drafts", json={"title": "It crashes", "body": "Sometimes.", "offline": True}).json()
    assert draft["job"]["title"] == "It crashes"
    assert "command" in draft["missing"]
    assert api.http.get("/jobs").json()["jobs"] == []


def test_outages_show_in_health_and_lose_no_job(production, api, postgres, redis):
    redis.stop()
    assert httpx.get(f"{api.url}/healthz").json()["status"] == "degraded"
    job_id = api.submit()
    postgres.stop()
    try:
        assert refusal(httpx.get(f"{api.url}/healthz")) == (503, "unavailable")
        assert refusal(api.http.get("/jobs")) == (503, "unavailable")
    finally:
        postgres.start()
    assert api.http.get(f"/jobs/{job_id}").json()["state"] == "queued"


def test_a_token_that_may_only_submit_learns_nothing_from_its_replies(api, node, repo):
    commits = make_history(repo, [GOOD, BAD]).commits
    ends, submitter = {"good": commits[0], "bad": "main"}, api.with_token("submit")
    node.finish(others := api.submit(**ends))
    assert refusal(submitter.post(f"/jobs/{others}/resume")) == (403, "forbidden")

    def submit():
        return submitter.post("/jobs", json=JOB | ends, headers={"Idempotency-Key": "one"})

    own = submit().json()["id"]
    assert node.finish(own).conclusion.commit == commits[1]
    for reply in (submit(), submitter.post(f"/jobs/{own}/cancel")):
        assert reply.json()["state"] == "finished" and commits[1] not in reply.text and "Width" not in reply.text
    assert submitter.post(f"/jobs/{own}/resume").status_code == 201


def test_a_stream_ends_when_its_token_is_revoked(api):
    job_id, follower = api.submit(), api.with_token("read")
    with follower.stream("GET", f"/jobs/{job_id}/events") as answer:
        following = events(answer)
        assert next(following)["state"] == "queued"
        revoke_tokens(api.service.db, "other")
        api.http.post(f"/jobs/{job_id}/cancel")
        assert [*following] == []


@pytest.fixture
def calling_back(monkeypatch):
    monkeypatch.setenv("CULPRIT_CALLBACK_SECRET", "only-for-tests")
    monkeypatch.setenv("CULPRIT_CALLBACK_HOSTS", "http://127.0.0.1:9")


def test_only_its_submitter_sees_a_jobs_callback(calling_back, api):
    job_id = api.submit(callback="http://127.0.0.1:9/hook?key=precious")
    api.http.post(f"/jobs/{job_id}/cancel")
    for address in (f"/jobs/{job_id}", f"/jobs/{job_id}/events"):
        assert ["precious" in client.get(address).text for client in (api.http, api.with_token())] == [True, False]
