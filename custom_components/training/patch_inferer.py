"""The forward pass in training."""

from contextlib import nullcontext
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ..detection import Anchors
from ..detection.network_inputs import network_inputs
from ..detection.tiling import BLOCK
from ..errors import InputError
from ..ranks import rank_count
from .mosaics import assemble, layout_for, random_roll, take_apart


@dataclass(frozen=True)
class PatchInferer:
    """With ``mixed_precision`` it uses bfloat16 where hardware has it.

    With ``fixed_statistics`` batch norm keeps those that it has, which a few scans would only spoil.
    With the network's ``mosaic_anchors`` the patches go through it as mosaics, which have no place in the lungs.
    """

    mixed_precision: bool = True
    fixed_statistics: bool = False
    mosaic_anchors: Anchors | None = None

    def __call__(self, image: Tensor, network: nn.Module, placement: Tensor | None = None) -> Tensor:
        if self.mosaic_anchors is None:
            return self._forward(image, network, placement)
        layout = layout_for(len(image))
        roll = random_roll(image.shape[2:], self.mosaic_anchors)
        output = self._forward(assemble(image, layout, roll), network)
        return take_apart(output, layout, roll, image.shape[2:], self.mosaic_anchors)

    def _forward(self, image: Tensor, network: nn.Module, placement: Tensor | None = None) -> Tensor:
        if rank_count() > 1 and not isinstance(network, nn.parallel.DistributedDataParallel):
            raise InputError("Under torchrun, add multi_gpu_train.json to --config_file, or each process trains alone")
        if self.fixed_statistics:
            for layer in network.modules():
                if isinstance(layer, nn.BatchNorm3d):
                    layer.eval()
        inputs = (image,) if placement is None else network_inputs(network, image, placement)
        in_bfloat16 = self.mixed_precision and _suits_bfloat16(image)
        with torch.autocast(image.device.type, torch.bfloat16) if in_bfloat16 else nullcontext():
            return network(*inputs).float()


def _suits_bfloat16(image: Tensor) -> bool:
    if image.is_cuda:
        return torch.cuda.is_bf16_supported(including_emulation=False)
    # On maps under 3 voxels a side, the CPU's bfloat16 convolutions give garbage weight gradients.
    return image.is_cpu and torch.cpu._is_avx512_bf16_supported() and min(image.shape[2:]) >= 3 * BLOCK
