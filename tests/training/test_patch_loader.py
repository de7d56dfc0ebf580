import os

import torch

from custom_components.training import PatchLoader


class Numbers(torch.utils.data.Dataset):
    value = 1

    def __getitem__(self, _):
        return os.getpid(), self.value


def test_spawned_workers_stay_until_the_dataset_changes_and_use_none_of_the_runs_random_numbers():
    dataset, state = Numbers(), torch.get_rng_state()
    loader = PatchLoader("spawn", dataset=dataset, sampler=[0], batch_size=None, num_workers=1)
    [first], [second] = list(loader), list(loader)
    dataset.value = 2
    [third] = list(loader)
    assert first == second
    assert (first[1], third[1]) == (1, 2)
    assert torch.equal(torch.get_rng_state(), state)
