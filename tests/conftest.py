import itertools
import os
from contextlib import ExitStack
from pathlib import Path

import pytest

from app.jobs.service import Service
from app.settings import load_settings
from tests.support import programs
from tests.support.api import Api
from tests.support.inline import InlineNode
from tests.support.processes import Process
from tests.support.releases import list_releases
from tests.support.servers import Postgres, Redis
from tests.support.slack import Slack
from workers.packages.host import Host


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty home, and none of the developer's settings but the cache of tools."""
    for name in [name for name in os.environ if name.startswith(("CULPRIT_", "SLURM_", "PBS_", "HIP_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("CULPRIT_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("CULPRIT_CACHE", str(programs.SETTINGS.cache))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent.parent))
    for variable in ("CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"):  # real GPUs would change where work goes
        monkeypatch.setenv(variable, "")
    (tmp_path / "home").mkdir()
    # No test may reach LLVM's own repository, or conda-forge's releases.
    project = f'[projects.llvm]\nrepo = "{tmp_path}/repo"\nrelease_channel = ""\n'
    (tmp_path / "home/culprit.toml").write_text(f"toolkits = []\n{project}")
    return tmp_path / "home"


@pytest.fixture
def repo(tmp_path):
    """Where the default project's repository is expected."""
    return tmp_path / "repo"


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    yield server
    server.remove()


@pytest.fixture
def redis():
    server = Redis()
    yield server
    server.stop()


@pytest.fixture
def production(postgres, redis, monkeypatch):
    """Points the environment at Postgres and Redis. Ask for it before `service`."""
    monkeypatch.setenv("CULPRIT_DATABASE_URL", postgres.new_database())
    monkeypatch.setenv("CULPRIT_BROKER_URL", redis.url)
    database = Service(load_settings()).db
    database.migrate()
    database.engine.dispose()


@pytest.fixture
def open_service():
    """Makes a service from the environment and the configuration as they then are."""
    opened = []

    def make():
        opened.append(Service(load_settings()))
        opened[-1].db.ensure_current()
        return opened[-1]

    yield make
    for service in opened:
        service.db.engine.dispose()
        service.broker.celery.close()


@pytest.fixture
def service(open_service):
    return open_service()


@pytest.fixture
def host():
    return Host.prepare(load_settings(), print)


@pytest.fixture
def node(service, host):
    return InlineNode(service, host)


@pytest.fixture
def start(tmp_path):
    """Starts `culprit ARGUMENTS` in the background; keywords are environment variables."""
    started, numbers = [], itertools.count()

    def launch(*arguments, under=(), **env):
        started.append(Process(tmp_path / f"process-{next(numbers)}.log", arguments, env, under))
        return started[-1]

    yield launch
    with ExitStack() as ending:  # one that hangs still shows its output, and leaves no other running
        for process in started:
            process.popen.terminate()
            ending.callback(lambda process=process: print(process.output))
            ending.callback(process.stop)


@pytest.fixture
def api(service, monkeypatch):
    """The client and the commands find it through the environment."""
    api = Api(service)
    monkeypatch.setenv("CULPRIT_URL", api.url)
    monkeypatch.setenv("CULPRIT_TOKEN", api.token)
    yield api
    api.close()


@pytest.fixture
def slack():
    with Slack() as slack:
        yield slack


@pytest.fixture
def node_on(home, open_service, host):
    """A node, and releases from 14.0.0 on: each a script for `tool`, or its programs."""

    def make(*releases):
        programs = ({"tool": each} if isinstance(each, str) else each for each in releases)
        list_releases(home, {f"{major}.0.0": each for major, each in enumerate(programs, 14)})
        return InlineNode(open_service(), host)

    return make
