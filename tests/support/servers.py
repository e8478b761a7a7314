"""Real Postgres and Redis on private ports."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import psycopg
import redis

from tests.support.programs import servers


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, seconds=120, ignoring=(), pause=0.1):
    """Returns the condition's first true value. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if value := condition():
                return value
        except ignoring:
            if time.monotonic() > deadline:
                raise
        assert time.monotonic() < deadline, f"{condition} never held"
        time.sleep(pause)


class Postgres:
    def __init__(self):
        self.port = free_port()
        self._folder = Path(tempfile.mkdtemp(prefix="culprit-postgres-"))
        # Postgres refuses to be root. In a user namespace, root's files still belong to it.
        self._as_user = ["unshare", "--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else []
        initdb = [servers() / "initdb", "--no-sync", "-Atrust", "-Uculprit", "-EUTF8", "--no-locale", self._folder]
        subprocess.run([*self._as_user, *initdb], check=True, stdout=subprocess.DEVNULL)
        self.start()

    def start(self):
        options = ["-D", self._folder, "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-F", "-N", "300"]
        self._process = subprocess.Popen([*self._as_user, servers() / "postgres", *options], stderr=subprocess.DEVNULL)
        wait_until(lambda: self._execute("SELECT 1"), ignoring=psycopg.OperationalError)

    def stop(self):
        self._process.send_signal(signal.SIGINT)
        self._process.wait()

    def remove(self):
        self.stop()
        shutil.rmtree(self._folder)

    def new_database(self):
        """The URL of an empty database."""
        name = f"test_{secrets.token_hex(4)}"
        self._execute(f"CREATE DATABASE {name}")
        return f"postgresql://culprit@127.0.0.1:{self.port}/{name}"

    def _execute(self, statement):
        with psycopg.connect(f"postgresql://culprit@127.0.0.1:{self.port}/postgres", autocommit=True) as connection:
            return connection.execute(statement)


class Redis:
    def __init__(self):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url)
        self.start()

    def start(self):
        command = [servers() / "redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        wait_until(self.client.ping, ignoring=redis.ConnectionError)

    def stop(self):
        self._process.terminate()
        self._process.wait()
