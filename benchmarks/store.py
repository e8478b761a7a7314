"""How the store's work grows with its size: `python -m benchmarks.store`. The builds are made-up files."""

import argparse
import os
import random
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from app.builds.records import add_build
from app.db.models import now
from app.jobs.service import Service
from app.model.builds.needs import Needs
from app.model.builds.recipe import Recipe
from app.model.targets import Commit
from app.planner.ordering.hints import Dependencies
from app.queue.outcomes import BuildEnded
from app.settings import load_settings
from tests.support.stores import requests_to_buckets, size_of
from workers.building.identity import build_tools
from workers.context import TaskContext
from workers.holding import remove_tree
from workers.packages.host import Host
from workers.store.builds import Source
from workers.store.linking import Linkable, Links
from workers.store.products import Product
from workers.store.stores import Stores

NEEDS = Needs(tools=(), backends=(), assertions=True, optimize=False)
SOURCE = Source("llvm", None, "mirror", Recipe(name="cmake", needs=NEEDS, build_tools=build_tools()))


class Bench:
    def __init__(self, folder: Path, files: int) -> None:
        os.environ["CULPRIT_HOME"] = str(folder)
        self.folder, self.luck = folder, random.Random(1)
        self.configure("")
        (folder / "build").mkdir()
        self.paths = [folder / f"build/{number}.o" for number in range(files)]
        for path in self.paths:
            path.write_bytes(self.luck.randbytes(16_000))

    def configure(self, settings: str) -> None:
        (self.folder / "culprit.toml").write_text(f"[builds]\npublish = true\n{settings}")
        self.service = Service(load_settings())
        self.service.db.migrate()
        self.stores = Stores(self.service, Host.prepare(self.service.settings, print))

    def build(self, changed: int) -> str:
        for path in self.luck.sample(self.paths, changed):
            content = path.read_bytes()
            path.unlink()
            path.write_bytes(content[16:] + self.luck.randbytes(16))
        top, context = self.folder / "build", TaskContext()
        product = Product(top, self.paths, Linkable(top, Links()), Dependencies, context)
        ended = BuildEnded(product.digest, self.stores.current.id, self.stores.put(product, SOURCE, now(), context))
        with self.service.db.write() as session:
            add_build(session, SOURCE.recipe, Commit(self.luck.randbytes(20).hex()), ended, "bench")
        return product.digest

    def restore(self, digest: str) -> None:
        with self.stores.current.unpacked(digest, None, TaskContext()):
            pass


@contextmanager
def measured(what: str):
    with requests_to_buckets() as requests:
        start = time.perf_counter()
        yield
    print(f"| {what} | {requests.total()} | {time.perf_counter() - start:.2f} |", flush=True)


def many_objects(bench: Bench, builds: int) -> None:
    """Each file ends up with a long chain of patches, and each build leaves some that are still in use."""
    for changed in [len(bench.paths)] * 6 + [3] * builds:
        before = bench.build(changed)
    with measured("Storing a build with one changed file"):
        digest = bench.build(1)
    remove_tree(bench.folder / "objects")
    with measured("Restoring a build on a node that has nothing"):
        bench.restore(before)
    with measured("Restoring the next"):
        bench.restore(digest)


def many_builds(bench: Bench, totals: list[int]) -> None:
    for done, total in zip([0, *totals], totals, strict=False):
        bench.configure("")
        for _ in range(total - done):
            bench.build(1)
        bench.stores.settle()
        with measured(f"Storing and publishing one more, among {total:,}"):
            bench.build(1)
            bench.stores.settle()
    bench.configure(f"store_gb = {(size_of(bench.stores.current) - 1) / 1e9}")
    with measured("Evicting the oldest series, and withdrawing its builds from the index"):
        bench.stores.settle()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--objects", type=int, default=3000)
    parser.add_argument("--builds", type=int, nargs="+", default=[2000, 20_000])
    options = parser.parse_args()
    print("| | Requests | Seconds |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        many_objects(Bench(Path(folder), options.objects), builds=100)
    with tempfile.TemporaryDirectory() as folder:
        many_builds(Bench(Path(folder), 2), options.builds)


if __name__ == "__main__":
    main()
