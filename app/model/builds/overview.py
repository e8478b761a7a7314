"""What the stores hold, for their operator."""

from datetime import datetime

from app.model.builds.needs import Needs
from app.model.value import Value


class StoredConfiguration(Value):
    configuration: str
    needs: Needs
    builds: int
    checked: int
    """Of those, how many were seen to equal a clean build."""
    size: int
    """In bytes."""
    nodes: list[str]


class Mismatch(Value):
    commit: str
    configuration: str
    node: str
    found_at: datetime


class Overview(Value):
    configurations: list[StoredConfiguration]
    mismatches: list[Mismatch]
