"""What a node has, and what a run asks of it."""

from typing import NamedTuple, Self

from app.model.builds.recipe import BuildTools
from app.model.gpu.equipment import Equipment, Gpu, Placement, WithToolkits, plain_architecture
from app.model.spec import JobSpec

SPARE = "spare-"
"""Starts the id of a store that a node keeps for itself while the configured one fails."""


class NodeInfo(NamedTuple):
    id: str
    store: str
    build_tools: BuildTools
    equipment: Equipment = Equipment()
    private: bool = False
    """It works only on the jobs that it owns."""


class Requirements(WithToolkits):
    """Of the node that runs a reproducer. What is absent is free."""

    gpus: tuple[str, ...] = ()
    """Architectures or vendors, of which any will do."""
    gpu_model: str | None = None
    gpu_driver: str | None = None
    node: str | None = None
    store: str | None = None

    @classmethod
    def of(cls, spec: JobSpec, placement: Placement) -> Self:
        gpus = placement.architectures or spec.gpu
        return cls(gpus=gpus, toolkit=placement.toolkit, second_toolkit=placement.second_toolkit)

    @property
    def unpinned(self) -> Self:
        """Without what the planner chose from among the nodes of the moment, and would choose anew."""
        return self.model_copy(update={"gpu_driver": None, "node": None, "store": None})

    def met_by(self, node: NodeInfo) -> bool:
        return self.node in (None, node.id) and self.store in (None, node.store) and not self.lacking_in(node.equipment)

    def gpus_in(self, equipment: Equipment) -> list[Gpu]:
        """Those that suit, in service or not."""
        names = set(map(plain_architecture, self.gpus))
        return [
            gpu
            for gpu in equipment.gpus
            if {gpu.vendor, gpu.architecture} & names
            and self.gpu_model in (None, gpu.model)
            and self.gpu_driver in (None, gpu.driver)
        ]

    def lacking_in(self, equipment: Equipment) -> str | None:
        """Named for the user."""
        gpus = self.gpus_in(equipment)
        if self.gpus and not gpus:
            return f"a GPU ({self.gpu_model or ' or '.join(self.gpus)})"
        if self.gpus and all(gpu.fault for gpu in gpus):
            return f"a GPU in service ({gpus[0].model} failed its check: {gpus[0].fault})"
        return next((str(each) for each in self.toolkits if not (each.downloaded or each in equipment.toolkits)), None)
