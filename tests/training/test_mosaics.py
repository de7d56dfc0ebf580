import pytest
import torch
from torch.nn import functional

from custom_components.detection import Anchors
from custom_components.training import PatchInferer


class CellMeans(torch.nn.Module):
    """Two levels whose outputs depend on their own cells alone, so that neighbours change nothing."""

    def __init__(self):
        super().__init__()
        self.shapes = []

    def forward(self, image, placement=None):
        self.shapes.append(tuple(image.shape))
        fine = functional.avg_pool3d(image, 4).flatten(1)[..., None] * torch.arange(1, 11)
        coarse = functional.avg_pool3d(image, 8).flatten(1)[..., None] * torch.arange(1, 6)
        return torch.cat([fine.reshape(len(image), -1, 5), coarse], dim=1).mT


@pytest.mark.parametrize(("batch", "images"), [(1, 1), (3, 3), (6, 3), (12, 3), (8, 2), (32, 4)])
def test_each_patch_of_a_mosaic_gets_its_own_anchors_back(batch, images):
    patches, network = torch.rand(batch, 1, 16, 32, 48), CellMeans()
    inferer = PatchInferer(mixed_precision=False, mosaic_anchors=Anchors([4, 8], [[5, 10], [20]]))
    torch.testing.assert_close(inferer(patches, network), network(patches))
    assert network.shapes[0][0] == images
