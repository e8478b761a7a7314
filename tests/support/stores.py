"""Looking into a store, and serving one."""

import functools
import threading
from collections import Counter
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from sqlalchemy import select

from app.db.models import Build
from workers.store import bucket


def stored(node):
    """Each stored target's key, with its digest."""
    with node.service.db.read() as session:
        return {build.target.key: build.digest for build in session.scalars(select(Build)) if build.store}


def files_in(store):
    return [*store.bucket.folder.glob("culprit-series-*/*")]


def size_of(store):
    return sum(path.stat().st_size for path in files_in(store))


@contextmanager
def requests_to_buckets():
    """Counts them meanwhile, by kind."""
    counts, real = Counter(), bucket.obstore

    class Counting:
        def __getattr__(self, name):
            counts[name] += 1
            return getattr(real, name)

    bucket.obstore = Counting()
    try:
        yield counts
    finally:
        bucket.obstore = real


@contextmanager
def served(folder, missing=404):
    """`missing` is the status for a file that is not there."""

    class Handler(SimpleHTTPRequestHandler):
        def send_error(self, code, *_):
            super().send_error(missing if code == 404 else code)

    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
