"""The interface of a loss that is added to the generator's."""

from abc import abstractmethod
from typing import Any, Protocol

from torch import Tensor

from mmgdpp.core.gdpp.loss_weight import LossWeight
from mmgdpp.engine.step.record import GeneratorStep


class GeneratorTerm(Protocol):
    """A term of the generator's loss. A subclass needs only the attributes and ``compute_loss``.

    Attributes:
        name: The term's key in checkpoints. An automatic weight is logged as ``<name>_weight``.
        loss_name: The name under which the weighted loss is logged. Terms that share it are summed.
        weight: The term's fixed or automatic weight.
    """

    name: str
    loss_name: str
    weight: LossWeight

    @abstractmethod
    def compute_loss(self, step: GeneratorStep) -> Tensor:
        """Return the unweighted scalar loss, without reading a value from the device."""

    def describe(self) -> str:
        """Return a few words for the start-up summary."""
        return self.name

    def prepare_step(self) -> None:
        """Do the work that a CUDA graph cannot replay: before training, and before each step."""
        return

    def finish_update(self, was_skipped: Tensor) -> None:
        """Run after the optimizer's update. ``was_skipped`` is a scalar 0 or 1 on the device."""
        return

    def state_dict(self) -> dict[str, Any]:
        """Return the tensors and plain data that an exact resume needs."""
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore ``state_dict``."""
        return
