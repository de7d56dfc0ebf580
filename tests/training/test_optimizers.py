import copy

import pytest
import torch
from torch import nn

from custom_components.training import Muon
from custom_components.training.optimizers import orthogonalised


@pytest.mark.parametrize("shape", [(16, 432), (64, 8)])
def test_singular_values_come_near_to_one_and_the_directions_stay(shape):
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    values = left.T @ orthogonalised(left * torch.logspace(3, 1.5, min(shape)) @ right) @ right.T
    torch.testing.assert_close(values, values.diag().diag(), atol=1e-3, rtol=0)
    assert 0.65 < values.diag().min() <= values.diag().max() < 1.25


def network_and_optimizer():
    network = nn.Sequential(nn.Conv3d(1, 8, 3), nn.Conv3d(8, 8, 3)).to(memory_format=torch.channels_last_3d)
    return network, Muon(network.parameters(), lr=0.003, weight_decay=0.05)


def steps(network, optimizer, count):
    image = torch.randn(2, 1, 6, 6, 6, generator=torch.Generator().manual_seed(0))
    for _ in range(count):
        optimizer.zero_grad()
        loss = (network(image) - image[..., 2:4, 2:4, 2:4]).square().mean()
        loss.backward()
        optimizer.step()
    return loss.item()


def test_it_learns_and_goes_on_from_its_saved_state_as_if_never_stopped():
    whole, resumed = network_and_optimizer(), network_and_optimizer()
    first = steps(*whole, 1)
    for part, saved in zip(resumed, whole, strict=True):
        part.load_state_dict(copy.deepcopy(saved.state_dict()))
    assert steps(*whole, 60) == steps(*resumed, 60) < first / 20
