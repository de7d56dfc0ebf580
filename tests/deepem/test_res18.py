import pytest
import torch

from custom_components.deepem import Res18
from helpers import WEAK_EM, parsed


@pytest.mark.parametrize("make", [Res18, lambda: parsed(WEAK_EM, "network_def", "inference", "paper")])
def test_the_papers_size(make):
    assert sum(parameter.numel() for parameter in make().parameters()) == 5_383_623


def test_the_position_channels_hold_each_cells_place_in_the_lung_box():
    network, seen = Res18().eval(), []
    network.decoder4.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0][0, -3:]))
    placement = torch.tensor([[[0.01, 0, 0, -0.5], [0, 0, -0.02, 0.25], [0, 0.1, 0, 0]]])
    assert network(torch.zeros(1, 1, 16, 16, 32), placement).shape == (1, 5, 4 * 4 * 8 * 3)
    torch.testing.assert_close(seen[0][:, 1, 2, 7], placement[0] @ torch.tensor([5.5, 9.5, 29.5, 1]))
