"""Negative anchors from easy to hard (the FPN paper's section 3.2)."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from ignite.engine import Engine, Events
from torch import Tensor


class NegativeWindow:
    """Draws ``per_patch`` x B negatives whose confidence in *background* lies in a sliding window.

    The window moves linearly from ``start`` to ``end`` over the first ``slide_share`` of the run. It
    is often short of anchors, and is then topped up with the hardest. The paper gives ``end`` alone.
    """

    def __init__(
        self,
        per_patch: int = 64,
        start: Sequence[float] = (0.7, 1.0),
        end: Sequence[float] = (0.0, 0.3),
        slide_share: float = 1.0,
    ) -> None:
        self.per_patch = per_patch
        self.start = start
        self.end = end
        self.slide_share = slide_share
        self._done = 0.0
        self._fullness: list[float] = []

    def move_to(self, done: float) -> None:
        self._done = done

    @property
    def bounds(self) -> tuple[float, float]:
        """The paper's xi and eta."""
        slid = min(self._done / self.slide_share, 1.0)
        low, high = (1 - slid) * np.array(self.start) + slid * np.array(self.end)
        return float(low), float(high)

    def __call__(self, logits: Tensor, negative: Tensor) -> Tensor:
        count = min(self.per_patch * len(logits), int(negative.sum()))
        logits = logits.masked_fill(~negative, -torch.inf).flatten()
        hardest, easiest = (-torch.tensor(self.bounds, dtype=torch.float64).logit()).tolist()
        (inside,) = (negative.flatten() & (logits >= easiest) & (logits <= hardest)).nonzero(as_tuple=True)
        self._fullness.append(min(len(inside) / max(count, 1), 1.0))
        if len(inside) >= count:
            return inside[torch.rand(len(inside), device=inside.device).topk(count, sorted=False).indices]
        others = logits.index_fill_(0, inside, -torch.inf).topk(count - len(inside), sorted=False).indices
        return torch.cat([inside, others])

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.EPOCH_STARTED, lambda: self._fullness.clear())
        engine.add_event_handler(Events.ITERATION_STARTED, self._follow)

    def _follow(self, engine: Engine) -> None:
        steps = engine.state.max_epochs * engine.state.epoch_length
        self.move_to((engine.state.iteration - 0.5) / steps)

    def log(self, writer: Any, epoch: int) -> None:
        low, high = self.bounds
        writer.add_scalar("curriculum/window_low", low, epoch)
        writer.add_scalar("curriculum/window_high", high, epoch)
        writer.add_scalar("curriculum/window_fullness", np.mean(self._fullness), epoch)

    def state_dict(self) -> dict[str, float]:
        return {"done": self._done}

    def load_state_dict(self, state: Mapping[str, float]) -> None:
        self._done = state["done"]
