"""The loader of training patches."""

import pickle
from typing import Any

import torch

from ..fingerprints import digest
from ..tables.datalists import Item


class PatchLoader(torch.utils.data.DataLoader[Item]):
    """Keeps its workers from one epoch to the next, until the dataset changes, as it does when it is mined.

    That matters where workers cannot fork, as on Windows and macOS, since each must then load torch and MONAI again.
    A forked worker is ready at once, and is not kept.
    """

    def __init__(self, multiprocessing_context: str | None = None, **options: Any) -> None:
        keeps_workers = multiprocessing_context not in (None, "fork")
        if keeps_workers:  # Starting workers must not draw from the epoch's random numbers in some epochs only.
            options = {"persistent_workers": True, "generator": torch.Generator(), **options}
        super().__init__(multiprocessing_context=multiprocessing_context, **options)
        self._workers_dataset = ""

    def __iter__(self) -> Any:
        if self.persistent_workers:
            dataset = digest(pickle.dumps(self.dataset))
            if dataset != self._workers_dataset:
                self._iterator = None
                self._workers_dataset = dataset
        return super().__iter__()
