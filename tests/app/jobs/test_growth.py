"""What must not grow with past builds, past jobs or the range."""

from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import func, insert, select

from app.builds.records import attempts_for
from app.db import clock
from app.db.models import Build, Job
from app.jobs.listing import Filter, list_jobs
from app.jobs.submission import cancel
from app.model.targets import Commit
from culprit.client import Client
from tests.support.inline import InlineNode
from tests.support.projects import BAD, GOOD, make_history


@pytest.fixture(params=["sqlite", "postgres"])
def anywhere(request):
    if request.param == "postgres":
        request.getfixturevalue("production")
    return InlineNode(request.getfixturevalue("service"), request.getfixturevalue("host"))


def test_a_job_finds_its_builds_among_thousands_and_reads_few_others(anywhere, repo):
    history, service = make_history(repo, [GOOD] * 9 + [BAD] * 7), anywhere.service
    first = anywhere.bisect(good=history.commits[0], bad="main")
    with service.db.write() as session:
        model = session.execute(select(Build.__table__)).first()._asdict()
        del model["id"]
        session.execute(insert(Build), [model | {"target": Commit(f"{number:040x}")} for number in range(3000)])
    again = anywhere.bisect(good=history.commits[0], bad="main")
    assert (again.conclusion.commit, again.cost.build_cpu_seconds) == (first.conclusion.commit, 0)
    with service.db.read() as session:
        job = session.get_one(Job, again.id)
        assert len(attempts_for(service, session, job, job.line, [])) < 250


def test_a_brief_result_leaves_out_a_long_list_of_candidates(api, node, repo):
    history = make_history(repo, [GOOD] * 100 + [BAD] * 50)
    job_id = api.submit(good=history.commits[0], bad="main")
    node.until(job_id, lambda job: job.progress.commits)
    cancel(node.service, job_id)
    with Client() as client:
        for ask in (client.job, client.wait, client.cancel):
            whole, brief = ask(job_id)["conclusion"], ask(job_id, brief=True)["conclusion"]
            assert (whole["candidates"], whole["candidate_count"]) == (history.commits[1:], 149)
            assert brief == whole | {"candidates": []}
    with node.service.db.read() as session:
        assert not session.get_one(Job, job_id).conclusion.candidates


def test_a_search_finds_words_in_any_case_and_hashes_by_their_start(anywhere, repo):
    history, service = make_history(repo, [GOOD] * 3 + [BAD] * 3), anywhere.service
    job = anywhere.bisect(title="Überlauf in case 18", good=history.commits[0], bad="main")
    anywhere.submit(title="Another")
    culprit = history.commits[3]

    def finds(search):
        return [found.id for found in list_jobs(service, Filter(search)).jobs] == [job.id]

    links = f"https://culprit.example/jobs/{job.id}#step-3", f"https://git.example/llvm/commit/{culprit}"
    assert all(map(finds, ["üBERLAUF", "lauf 18", "change 3", culprit[:7].upper(), job.id, *links]))
    assert not any(map(finds, [culprit[5:15], "case 19", "%", "ü_er"]))


def test_the_shared_database_is_the_clock(production, service, monkeypatch):
    class Ahead(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) + timedelta(hours=1)

    monkeypatch.setattr(clock, "datetime", Ahead)
    monkeypatch.setattr(clock, "_reading", None)
    assert clock.now() - datetime.now(UTC) > timedelta(minutes=59)
    with service.db.read() as session:
        theirs = session.scalar(select(func.clock_timestamp()))
    assert abs(clock.now() - theirs) < timedelta(minutes=10)
