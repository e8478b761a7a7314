"""Tells whether a card is well, by a kernel that needs no compiler: none has to know the card."""

import os
import sys

from workers.context import TaskContext
from workers.gpus.canary import attach_kernels, launch
from workers.gpus.cards import Card
from workers.run.process import Bounds, supervise
from workers.run.sandbox import Sandbox

_BOUNDS = Bounds(seconds=120)
_START_DRIVER = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).cuInit(0)"


def fault_of(card: Card, sandbox: Sandbox, host_tools: str, context: TaskContext) -> str | None:
    nvidia, output = card.gpu.vendor == "nvidia", list[str]()
    if nvidia and _closed_device(card):
        # After a boot, the first CUDA program makes the driver create its device files. One in a sandbox cannot.
        command = [sys.executable, "-ISc", _START_DRIVER, str(card.folder / "libcuda.so.1")]
        supervise(command, len, context, _BOUNDS, env=os.environ | {"CUDA_VISIBLE_DEVICES": card.gpu.id})
    attach_kernels(sandbox, host_tools)
    card.attach(sandbox)
    script = launch(card.gpu, '"$KERNELS/health.ptx"' if nvidia else "")
    ended = sandbox.run(["bash", "-c", script], sandbox.env["TMPDIR"], output.append, context, _BOUNDS)
    if ended.exceeded:
        return "its test kernel hangs"
    if not ended.code:
        return None
    last_words = "".join(output).strip().rpartition("\n")[2][:200] or f"exit code {ended.code}"
    device = _closed_device(card)
    return f"{last_words}, and the worker cannot open {device}" if device else last_words


def _closed_device(card: Card) -> str | None:
    return next((device for device in card.devices if not os.access(device, os.R_OK)), None)
