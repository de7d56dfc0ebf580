"""A stand-in for a GPU. Its tensors say that they are on another device, hold their values on the CPU, and refuse
to be mixed with CPU tensors wherever CUDA would."""

from contextlib import contextmanager

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

SECOND = "meta"
aten = torch.ops.aten
MAY_MIX = {aten.copy_.default, aten.index.Tensor, aten.index_put_.default, aten._index_put_impl_.default}


class Elsewhere(torch.Tensor):
    @staticmethod
    def __new__(cls, values):
        layout = {"strides": values.stride(), "storage_offset": values.storage_offset(), "dtype": values.dtype}
        tensor = torch.Tensor._make_wrapper_subclass(cls, values.shape, device=SECOND, **layout)
        tensor.on_cpu = values
        return tensor

    @classmethod
    def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
        return run(function, args, kwargs or {})

    def tolist(self):
        return self.on_cpu.tolist()


def run(function, args, kwargs):
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    there = [isinstance(tensor, Elsewhere) for tensor in tensors]
    target = kwargs.get("device")
    goes_there = any(there) if target is None else torch.device(target).type == SECOND
    if not (any(there) or goes_there):
        return function(*args, **kwargs)
    may_mix = function is aten.copy_.default or (function in MAY_MIX and there[0])
    if any(there) and not may_mix and any(tensor.ndim and not isinstance(tensor, Elsewhere) for tensor in tensors):
        raise RuntimeError(f"{function} was given tensors on two devices")
    plain_args, plain_kwargs = tree_map_only(Elsewhere, lambda tensor: tensor.on_cpu, (args, kwargs))
    result = function(*plain_args, **plain_kwargs | ({} if target is None else {"device": torch.device("cpu")}))
    if function is aten.copy_.default:
        return args[0]
    if not goes_there:
        return result
    return return_and_correct_aliasing(function, args, kwargs, tree_map_only(torch.Tensor, Elsewhere, result))


class Operations(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        return run(function, args, kwargs or {})


class Constructors(TorchFunctionMode):
    """Torch would drop the values of a tensor that is made from data on the meta device."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if function in (torch.tensor, torch.as_tensor) and kwargs.get("device") is not None:
            device = kwargs.pop("device")
            return function(*args, **kwargs).to(device)
        return function(*args, **kwargs)


@contextmanager
def second_device():
    with Constructors(), Operations():
        yield
