import ctypes
import secrets
from pathlib import Path

import pytest

from tests.support import programs
from workers.context import TaskContext
from workers.packages.host import Host
from workers.run.process import Bounds


@pytest.fixture(scope="session")
def driver(tmp_path_factory):
    """The folder of the stand-in driver, which this process has loaded."""
    folder = tmp_path_factory.mktemp("driver")
    sandbox, tools = Host.prepare(programs.SETTINGS, print).sandbox(folder)
    source = f"{sandbox.mount(Path(__file__).parent, 'source')}/driver.c"
    sandbox.mount(folder, writable=True)
    for name in ("libnvidia-ml.so.1", "libcuda.so.1", "libamdhip64.so"):
        flags = ["-w", "-shared", "-fPIC", "-fuse-ld=lld", f"-Wl,-soname,{name}", f'-DSTATE="{folder}"', f"-o{name}"]
        assert (
            sandbox.run([f"{tools}/bin/clang", *flags, source], str(folder), print, TaskContext(), Bounds(120)).code
            == 0
        )
    ctypes.CDLL(folder / "libnvidia-ml.so.1")
    return folder


@pytest.fixture
def install(driver, monkeypatch, tmp_path):
    """`install("A100,8,0", ...)` gives these cards to nodes that are made from then on, and returns their ids."""
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(driver))
    monkeypatch.setenv("CULPRIT_GPU_LOCKS", str(tmp_path))

    def set_cards(*cards):
        ids = [f"GPU-{secrets.token_hex(8)}" for _ in cards]
        monkeypatch.setenv("STAND_IN_GPUS", "".join(f"{name},{card};" for name, card in zip(ids, cards, strict=True)))
        return ids

    return set_cards
