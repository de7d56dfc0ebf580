"""The 3D Res18 Faster R-CNN: a U-shaped region proposal network, with no RoI stage."""

from collections.abc import Sequence

import torch
from torch import nn

from ..detection.blocks import AnchorHeads, conv_norm_relu, residual_stage, upsampling

STRIDE = 4


class Res18(nn.Module):
    """Scores ``anchors_per_cell`` anchors at stride 4. The defaults are the paper's 5,383,623 parameters.

    ``widths`` and ``blocks`` describe the encoder at strides 2, 4, 8 and 16, and the decoder's two at
    strides 8 and 4. With ``strided_stem`` the first convolution halves the image in place of the first
    pooling, so nothing is computed at full resolution. With ``use_position`` the last stage also sees
    where in the lung box each cell lies. Each side of the image must be a multiple of 16.
    """

    def __init__(
        self,
        stem_width: int = 24,
        strided_stem: bool = False,
        widths: Sequence[int] = (32, 64, 64, 64),
        blocks: Sequence[int] = (2, 2, 3, 3),
        decoder_widths: Sequence[int] = (64, 128),
        decoder_blocks: Sequence[int] = (3, 3),
        use_position: bool = True,
        dropout: float = 0.5,
        head_width: int = 64,
        anchors_per_cell: int = 3,
    ) -> None:
        super().__init__()
        self.use_position = use_position
        self.stride = STRIDE
        self.stem = nn.Sequential(
            conv_norm_relu(1, stem_width, stride=2 if strided_stem else 1),
            conv_norm_relu(stem_width, stem_width),
        )
        self.encoder2 = residual_stage(stem_width, widths[0], blocks[0], pool=not strided_stem)
        self.encoder4 = residual_stage(widths[0], widths[1], blocks[1], pool=True)
        self.encoder8 = residual_stage(widths[1], widths[2], blocks[2], pool=True)
        self.encoder16 = residual_stage(widths[2], widths[3], blocks[3], pool=True)
        self.up8 = upsampling(widths[3], widths[2])
        self.decoder8 = residual_stage(2 * widths[2], decoder_widths[0], decoder_blocks[0])
        self.up4 = upsampling(decoder_widths[0], widths[1])
        position_channels = 3 if use_position else 0
        self.decoder4 = residual_stage(2 * widths[1] + position_channels, decoder_widths[1], decoder_blocks[1])
        self.neck = nn.Sequential(nn.Dropout3d(dropout), nn.Conv3d(decoder_widths[1], head_width, 1), nn.ReLU())
        self.heads = AnchorHeads(head_width, anchors_per_cell)

    def forward(self, image: torch.Tensor, placement: torch.Tensor | None = None) -> torch.Tensor:
        """``placement`` is ``(B, 3, 4)``, from voxel indices to the lung box; without it all is the middle."""
        at4 = self.encoder4(self.encoder2(self.stem(image)))
        at8 = self.encoder8(at4)
        up8 = self.decoder8(torch.cat([self.up8(self.encoder16(at8)), at8], dim=1))
        joined = [self.up4(up8), at4]
        if self.use_position:
            joined.append(torch.zeros_like(at4[:, :3]) if placement is None else self._positions(at4, placement))
        return self.heads(self.neck(self.decoder4(torch.cat(joined, dim=1))))

    def _positions(self, features: torch.Tensor, placement: torch.Tensor) -> torch.Tensor:
        columns = placement[:, :, :, None, None, None]
        centers = [
            torch.arange(features.shape[axis], device=features.device) * self.stride + (self.stride - 1) / 2
            for axis in (2, 3, 4)
        ]
        x = centers[0][:, None, None]
        y = centers[1][:, None]
        z = centers[2]
        positions = columns[:, :, 0] * x + columns[:, :, 1] * y + columns[:, :, 2] * z + columns[:, :, 3]
        return positions.to(features.dtype)
