"""Seeded worlds for the planner. Each knows its own truth."""

from tests.support.worlds.machines import MachineWorld
from tests.support.worlds.reports import ReportWorld


def world_of(seed: int) -> MachineWorld | ReportWorld:
    return ReportWorld(seed) if seed % 2 else MachineWorld(seed)
