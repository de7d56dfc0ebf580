"""What a network is called with."""

import inspect

from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel


def network_inputs(network: nn.Module, image: Tensor, placement: Tensor) -> tuple[Tensor, ...]:
    """The image alone, unless the network also takes ``placement``: ``(B, 3, 4)``, from voxels to the lung box."""
    return (image, placement) if takes_placement(network) else (image,)


def takes_placement(network: nn.Module) -> bool:
    """A network says so with ``use_position``, or by a second argument that is required or named ``placement``."""
    if isinstance(network, DistributedDataParallel):
        network = network.module
    if hasattr(network, "use_position"):
        return bool(network.use_position)
    if not inspect.ismethod(network.forward):  # TorchScript
        return False
    others = list(inspect.signature(network.forward).parameters.values())[1:2]
    return any(
        other.name == "placement" or (other.kind == other.POSITIONAL_OR_KEYWORD and other.default is other.empty)
        for other in others
    )
