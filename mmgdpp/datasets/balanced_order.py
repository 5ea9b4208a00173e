"""An infinite sequence of dataset indices in which every class is equally frequent."""

import numpy as np

_MIN_BLOCK_SIZE = 256


class BalancedOrder:
    """Class-balanced dataset indices, as a function of the seed and the position.

    The sequence consists of rounds that contain each class once, in random order. Each class
    cycles through its own shuffled epochs, so a sample repeats only after all others of its class.

    Args:
        labels: The class of each sample, ``[N]``.
        seed: The seed of all permutations.
    """

    def __init__(self, labels: np.ndarray, seed: int) -> None:
        class_sizes = np.unique(labels, return_counts=True)[1]
        members = np.split(np.argsort(labels, kind='stable'), class_sizes.cumsum()[:-1])
        self._classes = _ShuffledEpochs(np.arange(len(members)), (seed, 0))
        self._members = [_ShuffledEpochs(x, (seed, index)) for index, x in enumerate(members, 1)]

    def get_indices(self, start: int, size: int) -> np.ndarray:
        """Return the dataset indices at positions ``start`` to ``start + size``."""
        class_count, positions = len(self._members), range(start, start + size)
        return np.array([self._members[self._classes[p]][p // class_count] for p in positions])


class _ShuffledEpochs:
    """The concatenation of infinitely many permutations of ``items``, computed in blocks."""

    def __init__(self, items: np.ndarray, seed: tuple[int, int]) -> None:
        self._epochs = np.tile(items, (-(-_MIN_BLOCK_SIZE // len(items)), 1))
        self._seed = seed
        self._block_index, self._block = -1, items

    def __getitem__(self, position: int) -> int:
        block_index, offset = divmod(position, self._epochs.size)
        if block_index != self._block_index:
            generator = np.random.default_rng([*self._seed, block_index])
            self._block = generator.permuted(self._epochs, axis=1).ravel()
            self._block_index = block_index
        return self._block[offset]
