"""A team serves its store over HTTP, and a laptop with a database of its own reads it."""

import pytest

from app.builds.forgetting import forget_builds
from app.builds.stored import stored_builds
from app.jobs.results import read_logs
from app.report.markdown import markdown_report
from app.zstd import zstd
from tests.support.projects import BAD, GOOD, make_history
from tests.support.servers import free_port
from tests.support.stores import files_in, requests_to_buckets, served, stored

PASSWORD = "s3cr3t/p@ss"


@pytest.fixture
def history(repo):
    return make_history(repo, [GOOD] * 2 + [BAD] * 2)


@pytest.fixture
def team_with(node_with, tmp_path):
    return lambda settings: node_with("team", f'store = "{tmp_path}/public"\n{settings}')


@pytest.fixture
def laptop_for(node_with, tmp_path, monkeypatch):
    def make(url, name="laptop"):
        with monkeypatch.context() as own:
            own.setenv("CULPRIT_DATABASE_URL", f"sqlite:///{tmp_path}/{name}.db")
            return node_with(name, f'published = "{url}"\nstore = "{tmp_path}/{name}-builds"')

    return make


def finds_it(node, history, **fields):
    job = node.bisect(good=history.commits[0], bad="main", **fields)
    assert job.conclusion.commit == history.commits[2]
    return job


def warnings(job):
    return " ".join(step.note or "" for step in job.steps)


@pytest.mark.parametrize(("publish", "missing"), [("true", 404), ('"Yes"', 404), ('[" LLVM "]', 403)])
def test_a_laptop_runs_a_teams_published_builds(team_with, laptop_for, history, tmp_path, publish, missing):
    finds_it(team_with(f"publish = {publish}"), history)
    with served(tmp_path / "public", missing) as url:
        laptop = laptop_for(url)
        assert (finds_it(laptop, history).cost.builds, files_in(laptop.store)) == (0, [])
        assert finds_it(laptop, history, build={"assertions": False}).cost.builds > 0


def test_nothing_can_be_read_of_a_project_that_is_not_named(team_with, history, tmp_path):
    fork = make_history(tmp_path / "fork", [f"{GOOD} # trade secret"] * 2 + [f"{BAD} # trade secret"] * 2)
    team = team_with(f'publish = true\n[projects.fork]\nrepo = "{fork.folder}"')
    finds_it(team, fork, project="fork")
    assert team.bisect(fork, good=fork.commits[0], bad="main", build={"assertions": False}).conclusion.commit
    finds_it(team, history)
    readable = b""
    for path in filter(lambda path: path.is_file(), (tmp_path / "public").rglob("*")):
        content = path.read_bytes()
        readable += content + (zstd.decompress(content) if content.startswith(b"\x28\xb5\x2f\xfd") else b"")
    private_keys = [
        team.store.series_of(digest).key.hex() for name, digest in stored(team).items() if name in fork.commits
    ]
    assert history.commits[2].encode() in readable
    assert not [text for text in ("trade secret", *fork.commits, *private_keys) if text.encode() in readable]


def test_the_index_follows_the_operators_word_and_what_is_forgotten(team_with, laptop_for, history, tmp_path):
    finds_it(team_with(""), history)
    with served(tmp_path / "public") as url:
        laptop = laptop_for(url)
        (team := team_with("publish = true")).stores.settle()
        assert finds_it(laptop, history).cost.builds == 0
        with requests_to_buckets() as requests:
            team.stores.settle()
        assert requests.total() == 1
        forget_builds(team.service, stored_builds(team.service, [history.commits[2]], "", ""))
        team.stores.settle()
        assert finds_it(laptop, history).cost.builds == 1
        team_with("").stores.settle()
        assert not [*(tmp_path / "public").glob("culprit-index/*/*")]


@pytest.mark.parametrize("password", [PASSWORD, "s3cr3t", "s3cr3t%2Fword"])
def test_a_published_store_that_is_down_gives_a_warning_and_no_password(laptop_for, history, password, caplog):
    laptop = laptop_for(f"http://team:{password}@127.0.0.1:{free_port()}/builds")
    job = finds_it(laptop, history)
    assert "check 'builds.published'" in warnings(job)
    said = [
        job.model_dump_json(),
        markdown_report(job),
        caplog.text,
        *(p.text for p in read_logs(laptop.service, job.id)),
    ]
    assert "s3cr3t" not in " ".join(said)


@pytest.mark.parametrize("damaged", ["culprit-index/*/*", "culprit-series-*/pack-*"])
def test_a_damaged_published_store_gives_a_warning_and_builds(team_with, laptop_for, history, tmp_path, damaged):
    finds_it(team_with("publish = true"), history)
    for path in (tmp_path / "public").glob(damaged):
        path.write_bytes(bytes(path.stat().st_size))
    with served(tmp_path / "public") as url:
        job = finds_it(laptop_for(url), history)
    assert job.cost.builds > 0 and "published store" in warnings(job)
