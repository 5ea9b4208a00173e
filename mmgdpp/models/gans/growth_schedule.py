"""The resolution schedule of progressive growing (Karras et al. 2018)."""

from bisect import bisect_right
from collections.abc import Mapping
from itertools import accumulate

from mmgdpp.errors import InputError

KimgsPerScale = Mapping[int, float] | Mapping[str, float] | Mapping[tuple[int, int], float]


def sort_scales(nkimgs_per_scale: KimgsPerScale) -> dict[int, float]:
    """Return ``nkimgs_per_scale`` with integer keys in ascending order."""
    return dict(
        sorted(
            (int(scale[0] if isinstance(scale, tuple) else scale), kimgs)
            for scale, kimgs in nkimgs_per_scale.items()
        )
    )


class GrowthSchedule:
    """Map the number of images shown, in thousands, to a stage and a transition weight.

    Args:
        nkimgs_per_scale: Thousands of images to train on at each resolution.
        max_scale: The generator's output resolution. Larger scales are dropped.
        transition_kimgs: Thousands of images over which a new block fades in.

    Attributes:
        scales: ``(height, width)`` of each stage.
        start_kimgs: Thousands of images shown at the start of each stage.

    Raises:
        InputError: If every scale exceeds ``max_scale``.
    """

    def __init__(
        self, nkimgs_per_scale: KimgsPerScale, max_scale: int, transition_kimgs: float
    ) -> None:
        kimgs_per_scale = sort_scales(nkimgs_per_scale)
        self.scales = [(scale, scale) for scale in kimgs_per_scale if scale <= max_scale]
        if not self.scales:
            raise InputError('model.nkimgs_per_scale must start at or below the image size.')
        self.start_kimgs = [0, *accumulate(kimgs_per_scale.values())][: len(self.scales)]
        self.transition_kimgs = transition_kimgs

    def get_stage(self, shown_kimgs: float) -> int:
        """Return the index of the current stage. The last stage never ends."""
        return bisect_right(self.start_kimgs, shown_kimgs) - 1

    def get_transition_weight(self, shown_kimgs: float) -> float:
        """Return the weight of the newest block, in [0, 1]."""
        stage = self.get_stage(shown_kimgs)
        if stage == 0:
            return 1.0
        return min((shown_kimgs - self.start_kimgs[stage]) / self.transition_kimgs, 1.0)
