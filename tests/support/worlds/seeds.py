"""Seeded worlds for the planner. Each knows its own truth."""

from tests.support.worlds.forks import ForkWorld
from tests.support.worlds.machines import MachineWorld
from tests.support.worlds.reports import ReportWorld

KINDS = {"machines": MachineWorld, "reports": ReportWorld, "forks": ForkWorld}


def world_of(seed: int) -> MachineWorld | ReportWorld:
    return [*KINDS.values()][seed % len(KINDS)](seed)
