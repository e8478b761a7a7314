"""A real S3-compatible server on a private port."""

import subprocess
from contextlib import contextmanager
from functools import cache

import httpx

from tests.support.programs import SETTINGS
from tests.support.servers import free_port, wait_until
from workers.context import TaskContext
from workers.packages import conda

KEY, SECRET = "culprit-test", "only-for-tests"


@cache
def minio():
    return (
        conda.environment(SETTINGS.cache, "MinIO", ["minio-server==2025.01.20.14.49.07"], TaskContext(print))
        / "bin/minio"
    )


def environment(url):
    return {
        "AWS_ENDPOINT_URL": url,
        "AWS_ALLOW_HTTP": "true",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "NO_PROXY": "127.0.0.1",
    }


@contextmanager
def bucket(folder, name):
    """Gives the environment that leads to it."""
    (folder / name).mkdir(parents=True)
    address = f"127.0.0.1:{free_port()}"
    env = {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET, "MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
    command = [minio(), "server", "--quiet", "--address", address, folder]
    with subprocess.Popen(command, env=env | {"HOME": str(folder.parent)}) as server:
        try:
            ready = f"http://{address}/minio/health/cluster"
            wait_until(lambda: httpx.get(ready, trust_env=False).is_success, ignoring=httpx.TransportError)
            yield environment(f"http://{address}")
        finally:
            server.kill()
