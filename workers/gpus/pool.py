"""A node's equipment: who holds which GPU, and which GPUs are well."""

import itertools
import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from app.errors import MachineError
from app.model.gpu.equipment import Equipment
from app.model.nodes import Requirements
from app.settings import Settings
from workers.context import TaskContext
from workers.gpus.cards import Card, find_cards
from workers.gpus.health import fault_of
from workers.gpus.locks import if_free
from workers.gpus.toolkits import Toolkits
from workers.packages.host import Host

logger = logging.getLogger(__name__)


class GpuPool:
    def __init__(self, settings: Settings, host: Host) -> None:
        self._locks, self._host = settings.gpu_locks, host
        self.toolkits = Toolkits(settings.operator.toolkits, settings.cache)
        self._cards = {card.gpu.id: self._with_runtime(card) for card in find_cards()}
        self._faults: dict[str, str | None] = {}
        self._check_if_free(list(self._cards))

    @property
    def equipment(self) -> Equipment:
        gpus = (card.gpu.model_copy(update={"fault": self._faults.get(name)}) for name, card in self._cards.items())
        return Equipment(gpus=tuple(gpus), toolkits=tuple(self.toolkits.installed))

    def suitable(self, on: Requirements) -> list[Card]:
        """Those in service, all of one model and driver."""
        gpus = [gpu for gpu in on.gpus_in(self.equipment) if not gpu.fault]
        if not gpus:
            raise MachineError(f"This machine lacks {on.lacking_in(self.equipment)}; use one that has it.")
        return [self._cards[gpu.id] for gpu in gpus if gpu.make == gpus[0].make]

    @contextmanager
    def hold(self, cards: Sequence[Card], context: TaskContext) -> Iterator[Card]:
        """The first of the cards to come free."""
        for tries, card in enumerate(itertools.cycle(cards), start=1):
            with if_free(card, self._locks) as free:
                if free:
                    yield card
                    return
            if tries == len(cards):
                context.say("Waiting for the GPU")
            context.check()
            time.sleep(0.1 / len(cards))

    def require_well(self, card: Card, context: TaskContext) -> None:
        """For a card that the caller holds. One that fails is out of service until it passes again."""
        if fault := self._check(card, context):
            raise MachineError(f"The GPU {card.gpu.id} failed its check ({fault}); look at its driver's log.")

    def recheck(self) -> None:
        self._check_if_free([name for name, fault in self._faults.items() if fault])

    def _with_runtime(self, card: Card) -> Card:
        """Runs count as alike only under one driver, and for AMD much of that work is the runtime's."""
        if not (card.gpu.vendor == "amd" and (runtime := self.toolkits.amd_runtime)):
            return card
        return replace(card, gpu=card.gpu.model_copy(update={"driver": f"{card.gpu.driver} and {runtime.name}"}))

    def _check_if_free(self, names: Sequence[str]) -> None:
        for card in map(self._cards.__getitem__, names):
            with if_free(card, self._locks) as free:
                if free:
                    self._check(card, TaskContext())

    def _check(self, card: Card, context: TaskContext) -> str | None:
        with self._host.scratch() as folder:
            sandbox, tools = self._host.sandbox(folder)
            if card.gpu.vendor == "amd" and self.toolkits.amd_runtime:
                self.toolkits.amd_runtime.attach(sandbox, folder)
            fault = fault_of(card, sandbox, tools, context)
        if fault != self._faults.get(card.gpu.id):
            logger.warning("The GPU %s is %s", card.gpu.id, f"out of service: {fault}" if fault else "back in service")
        self._faults[card.gpu.id] = fault
        return fault
