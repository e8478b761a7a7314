import pytest

from tests.support.inline import InlineNode
from workers.packages.host import Host


@pytest.fixture
def node_with(home, tmp_path, open_service, host):
    """Makes a node with its own disk, from lines for [builds]. All share the database."""
    projects = (home / "culprit.toml").read_text()

    def make(name, builds):
        (home / "culprit.toml").write_text(f"{projects}[builds]\n{builds}\n")
        return InlineNode(open_service(), Host(tmp_path / name, host.prefix, sandboxed=True))

    return make
