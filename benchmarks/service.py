"""How fast a server answers with many stored jobs, and whether its memory grows: `python -m benchmarks.service`.

It starts its own Postgres, Redis, server and workers, and prints the figures behind docs/measurements.md#the-service.
"""

import argparse
import itertools
import json
import os
import random
import statistics
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

import psutil
from sqlalchemy import delete, text, update

from app.db.models import Build, Job, Node, RunRecord, TaskRecord
from app.jobs.service import Service
from app.settings import load_settings
from app.tokens import create_token
from culprit.client import Client
from tests.support.inline import InlineNode
from tests.support.processes import Process
from tests.support.projects import BAD, GOOD, make_history
from tests.support.servers import Postgres, Redis
from workers.packages.host import Host

STREAMS, FOLLOWED_JOBS = 200, 10
LONGEST_PAUSE_SECONDS = 0.5
JOB = json.dumps({"command": "opt -O2 repro.ll", "good": "17", "bad": "18", "files": {"repro.ll": "; line\n" * 600}})
UNLIMITED = dict.fromkeys(("reads_per_minute", "submissions_per_minute", "open_jobs"), 10**9)
Request = Callable[[], tuple[str, str, str | None]]


class Bench:
    def __init__(self, service: Service, server: Process, seconds: float, clients: int) -> None:
        self.service, self.server, self.seconds = service, server, seconds
        self.address = server.url.removeprefix("http://")
        self.secrets = [create_token(service.db, f"client {number}", **UNLIMITED) for number in range(clients)]
        self.stored = 0

    def store_copies(self, job_id: str, total: int) -> None:
        """Of a real job, with its steps and runs, spread over the tokens and back in time."""
        copy_id = "left(md5(n::text), 12)"
        job = {
            "id": copy_id,
            "title": "'Crash in pass' || n % 1000",
            "words": "'crash in pass' || n % 1000",
            "commit": "md5((n / 3)::text) || '00000000'",
            "created_at": "created_at - n * interval '1 minute'",
            "token_id": f"1 + n % {len(self.secrets)}",
        }
        with self.service.db.engine.execution_options(isolation_level="AUTOCOMMIT").connect() as database:
            database.execute(text("SET session_replication_role = replica"))  # the copies need no check of their keys
            for model, own in ((Job, job), (TaskRecord, {"job_id": copy_id}), (RunRecord, {"job_id": copy_id})):
                names = [column.name for column in model.__table__.columns if column.name != "id" or model is Job]
                values = ", ".join(own.get(name, name) for name in names)
                source = f"generate_series({self.stored}, {total - 1}) n, {model.__tablename__}"
                copying = f"SELECT {values} FROM {source} WHERE {'id' if model is Job else 'job_id'} = :id ORDER BY n"
                database.execute(
                    text(f"INSERT INTO {model.__tablename__} ({', '.join(names)}) {copying}"), {"id": job_id}
                )
            database.execute(text("RESET session_replication_role"))
            database.execute(text("VACUUM ANALYZE"))
            self.ids = database.scalars(text("SELECT id FROM jobs")).all()
        self.stored = total

    def headers(self, secret: str) -> dict[str, str]:
        cookie = f"culprit-{self.address.rpartition(':')[2]}={secret}"
        return {"Authorization": f"Bearer {secret}", "Cookie": cookie, "Content-Type": "application/json"}

    def measure(self, request: Request) -> str:
        """First with a pause after each answer, then with none, which keeps the server saturated."""

        def client(secret: str, until: float, longest_pause: float) -> list[float]:
            taken = []
            with closing(HTTPConnection(self.address)) as connection:
                while time.perf_counter() < until:
                    time.sleep(random.uniform(0, longest_pause))
                    start = time.perf_counter()
                    connection.request(*request(), self.headers(secret))
                    body = (answer := connection.getresponse()).read()
                    assert answer.status in (200, 201), body
                    taken.append(time.perf_counter() - start)
            return taken

        def load(seconds: float, longest_pause: float) -> list[float]:
            one = partial(client, until=time.perf_counter() + seconds, longest_pause=longest_pause)
            with ThreadPoolExecutor(len(self.secrets)) as pool:
                return list(itertools.chain(*pool.map(one, self.secrets)))

        load(self.seconds / 8, 0)  # warms connections and caches
        paced, process = load(self.seconds, LONGEST_PAUSE_SECONDS), psutil.Process(self.server.popen.pid)
        before = sum(process.cpu_times()[:2])
        saturated = load(self.seconds, 0)
        cpu = (sum(process.cpu_times()[:2]) - before) / len(saturated)
        p95 = [f"{statistics.quantiles(taken, n=20)[-1] * 1000:.0f} ms" for taken in (paced, saturated)]
        return " | ".join([*p95, f"{cpu * 1000:.1f} ms"])

    @contextmanager
    def streams(self) -> Iterator[None]:
        """On jobs that change once a second, as they do while they build."""
        followed, stop = self.ids[-FOLLOWED_JOBS:], threading.Event()

        def change(**values: object) -> None:
            with self.service.db.write() as session:
                session.execute(update(Job).where(Job.id.in_(followed)).values(version=Job.version + 1, **values))

        def keep_changing() -> None:
            while not stop.wait(1):
                change()

        def follow(job_id: str) -> int:
            with closing(HTTPConnection(self.address)) as connection:
                connection.request("GET", f"/api/v1/jobs/{job_id}/events", headers=self.headers(self.secrets[0]))
                answer = connection.getresponse()
                opened.release()
                return answer.read().count(b"event: job")

        change(state="running")
        opened = threading.Semaphore(0)
        with ThreadPoolExecutor(STREAMS + 1) as pool:
            events = pool.map(follow, followed * (STREAMS // FOLLOWED_JOBS))
            try:
                assert all(opened.acquire(timeout=60) for _ in range(STREAMS))
                pool.submit(keep_changing)
                yield
            finally:
                stop.set()
                change(state="finished")
            assert min(events) > 2, "a stream missed the changes"

    def requests(self) -> Iterator[tuple[str, str]]:
        def get(path: str) -> Request:
            return lambda: ("GET", path.format(id=random.choice(self.ids), number=random.randrange(1000)), None)

        yield "The list, API", self.measure(get("/api/v1/jobs"))
        yield "The list, page", self.measure(get("/jobs"))
        yield "A search, API", self.measure(get("/api/v1/jobs?search=pass{number}"))
        yield "A job, API", self.measure(get("/api/v1/jobs/{id}"))
        yield "A job, page", self.measure(get("/jobs/{id}"))
        with self.streams():
            yield f"A job, API, with {STREAMS} streams open", self.measure(get("/api/v1/jobs/{id}"))
        yield "A submission, API", self.measure(lambda: ("POST", "/api/v1/jobs", JOB))
        with self.service.db.write() as session:
            session.execute(delete(Job).where(Job.state == "queued"))


def step_cost(node: InlineNode, job: dict[str, str], totals: list[int]) -> None:
    """The same job from stored builds, among ever more of other commits in its own configuration."""
    print("\n| Stored builds | CPU seconds of a job | Seconds |\n|--:|--:|--:|")
    own = {"target": "md5(n::text) || '00000000'", "digest": "md5(n::text) || md5(digest)"}
    names = [column.name for column in Build.__table__.columns if column.name != "id"]
    copying = f"INSERT INTO builds ({', '.join(names)}) SELECT {', '.join(own.get(n, n) for n in names)} FROM builds"
    for done, total in itertools.pairwise([0, 0, *totals]):
        with node.service.db.engine.execution_options(isolation_level="AUTOCOMMIT").connect() as database:
            database.execute(text(f"{copying}, generate_series({done + 1}, {total}) n WHERE id = 1"))
            database.execute(text("ANALYZE builds"))
        cpu, start = time.process_time(), time.perf_counter()
        assert node.bisect(**job).conclusion.commit
        print(f"| {total:,} | {time.process_time() - cpu:.1f} | {time.perf_counter() - start:.1f} |", flush=True)


def memory(server: Process, workers: list[Process], secret: str, job: dict[str, str], count: int) -> None:
    """Real jobs, followed to their end as a bot would."""
    print("\n| Jobs done | Server's memory | Workers' memory |\n|--:|--:|--:|")
    with Client(server.url, secret) as client, ThreadPoolExecutor(10) as pool:
        results = pool.map(lambda _: client.wait(client.submit(**job)["id"]), range(count))
        for done, result in enumerate(results, 1):
            assert result["state"] == "finished", result["error"]
            if done % (count // 5) == 0:
                first, *rest = (psutil.Process(one.popen.pid).memory_info().rss >> 20 for one in (server, *workers))
                print(f"| {done} | {first} MiB | {' and '.join(map(str, rest))} MiB |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stored", type=int, nargs="*", default=[10_000, 100_000], help="numbers of stored jobs")
    parser.add_argument("--seconds", type=float, default=8, help="for each figure")
    parser.add_argument("--clients", type=int, default=20)
    parser.add_argument("--jobs", type=int, default=500, help="over which memory is watched")
    parser.add_argument("--builds", type=int, nargs="*", default=[30_000, 1_000_000], help="numbers of stored builds")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, ExitStack() as running:
        home, logs = Path(name), itertools.count()
        running.callback((postgres := Postgres()).remove)
        running.callback((redis := Redis()).stop)
        for variable in [key for key in os.environ if key.startswith("CULPRIT_") and key != "CULPRIT_CACHE"]:
            del os.environ[variable]  # above all, the operator's Slack
        os.environ.update(CULPRIT_HOME=name, CULPRIT_DATABASE_URL=postgres.new_database(), CULPRIT_BROKER_URL=redis.url)
        (home / "culprit.toml").write_text('[projects.llvm]\nrepo = "repo"\nrelease_channel = ""\n')

        def start(*arguments: str) -> Process:
            running.callback((process := Process(home / f"{next(logs)}.log", arguments, {})).stop)
            return process

        service = Service(load_settings())
        service.db.migrate()
        history = make_history(home / "repo", [GOOD] * 20 + [BAD] * 12)
        bench = Bench(service, start("serve", "--port", "0", "--no-worker"), options.seconds, options.clients)
        node = InlineNode(service, Host.prepare(service.settings, print))
        model = node.bisect(good=history.commits[0], bad="main")
        step_cost(node, {"good": history.commits[0], "bad": "main"}, sorted(options.builds))
        with service.db.write() as session:
            session.execute(delete(Node))
        if options.jobs:
            workers = [start("worker") for _ in range(2)]
            # The shortest job that goes all the way: its one revision is stored, and does not fail.
            job = {"command": "tool", "bad": history.commits[0], "budget": {"attempts": 1}}
            memory(bench.server, workers, bench.secrets[0], job, options.jobs)
            for worker in workers:
                worker.stop()
        print(f"\nEach stored job has {len(model.steps)} steps. {options.clients} clients.\n")
        print("| Stored jobs | Request | p95 with pauses | p95 without | Server CPU each |\n|--:|---|--:|--:|--:|")
        for total in sorted(options.stored):
            bench.store_copies(model.id, total)
            for request, figures in bench.requests():
                print(f"| {total:,} | {request} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
