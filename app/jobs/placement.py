"""Which nodes can do a job's work."""

from collections.abc import Sequence

from app.db.models import Job, Node, Work

UNEQUIPPED = "a worker with "


def serves(node: Node, job: Job) -> bool:
    return job.owner == (node.id if node.private else None)


def runners(job: Job, nodes: Sequence[Node]) -> list[Node]:
    """Those that can run the reproducer."""
    return [node for node in nodes if serves(node, job) and not node.equipment.lacks(job.spec.gpu, job.placement)]


def stores_for(job: Job, nodes: Sequence[Node]) -> set[str]:
    """The stores in which a build is of use to the job."""
    return {node.store for node in runners(job, nodes)}


def fits(node: Node, job: Job, work: Work, nodes: Sequence[Node]) -> bool:
    if work.kind == "run":
        return bool(runners(job, [node])) and work.store in (None, node.store)
    # A node without a GPU can build for one that shares its store.
    return serves(node, job) and (work.kind != "build" or node.store in stores_for(job, [node, *nodes]))


def pin_gpu(job: Job, node: Node) -> bool:
    """The first run decides the job's GPU model and driver. False if another node has just decided otherwise."""
    if not runners(job, [node]):
        return False
    if gpus := [gpu for gpu in node.equipment.gpus_for(job.spec.gpu, job.placement) if not gpu.fault]:
        job.placement = job.placement.model_copy(update={"gpu": gpus[0].make})
    return True


def waiting_for(job: Job, nodes: Sequence[Node]) -> str | None:
    lacking = [node.equipment.lacks(job.spec.gpu, job.placement) for node in nodes if serves(node, job)]
    if not lacking:
        return "a worker: none is running"
    return f"{UNEQUIPPED}{max(map(str, lacking), key=len)}" if all(lacking) else None


def builders(job: Job, nodes: Sequence[Node]) -> set[str]:
    stores = stores_for(job, nodes)
    return {node.id for node in nodes if serves(node, job) and node.store in stores}
