"""A network with its classifier and optimiser, and their state as a table of tensors."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from subalign.tafe import distributed
from subalign.tafe.backbones import Extractor, TwoViews
from subalign.tafe.hardware import Hardware
from subalign.tafe.recipe import Recipe

State = dict[str, Tensor]

_WEIGHT_DECAY = 0.05
_LARGEST_GRADIENT = 5.0


class Learner:
    def __init__(
        self, extractor: Extractor, classifier: nn.Linear, recipe: Recipe, hardware: Hardware
    ) -> None:
        self.extractor, self.classifier, self.hardware = extractor, classifier, hardware
        self.network = nn.Sequential(extractor, classifier)
        self.network.to(hardware.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._pretrained = not recipe.digits
        self._graphs: dict[torch.Size, Any] = {}
        weights, rate = list(self.network.parameters()), recipe.learning_rate
        self._optimiser: torch.optim.Optimizer
        if not recipe.paper:
            self._optimiser = torch.optim.AdamW(
                weights, rate, weight_decay=_WEIGHT_DECAY, fused=True
            )
        elif recipe.digits:
            self._optimiser = torch.optim.Adam(weights, rate, fused=True)
        else:
            self._optimiser = torch.optim.SGD(weights, rate, momentum=0.9)

    def logits(self, images: Tensor) -> Tensor:
        images = images.contiguous(memory_format=torch.channels_last)
        replay = images.is_cuda and distributed.world_size() == 1
        with self.hardware.autocast():
            logits: Tensor = (self._graph(images) if replay else self.network)(images)
        return logits.float()

    @torch.no_grad()
    def observe(self, batches: Iterable[Tensor], two_views: bool = False) -> tuple[Tensor, Tensor]:
        """Features and logits, on the CPU, without disturbing training."""
        self.network.eval()
        extractor = TwoViews(self.extractor) if two_views else self.extractor
        with self.hardware.autocast():
            last = (batch.contiguous(memory_format=torch.channels_last) for batch in batches)
            features = torch.cat([extractor(batch) for batch in last])
        self.network.train()
        return features.cpu(), self.classifier(features).cpu()

    def _graph(self, images: Tensor) -> Any:
        """A CUDA graph for this batch shape: small batches are bound by kernel launches."""
        if images.shape not in self._graphs:
            buffers = [buffer.clone() for buffer in self.network.buffers()]
            wrapper = nn.Sequential(self.network)  # capture replaces a module's `forward`
            self._graphs[images.shape] = torch.cuda.make_graphed_callables(
                wrapper, (images.clone(),), allow_unused_input=True
            )
            for buffer, before in zip(self.network.buffers(), buffers, strict=True):
                buffer.copy_(before)  # its trial runs moved the batch-norm statistics
        return self._graphs[images.shape]

    def update(self, loss: Tensor, learning_rate: float) -> None:
        self._optimiser.param_groups[0]["lr"] = learning_rate
        self._optimiser.zero_grad()
        loss.backward()
        distributed.sum_gradients(self.network.parameters())
        if self._pretrained:  # one large early step can undo the pretraining
            nn.utils.clip_grad_norm_(self.network.parameters(), _LARGEST_GRADIENT)
        self._optimiser.step()

    def state(self) -> State:
        tensors = {f"network/{name}": value for name, value in self.network.state_dict().items()}
        for index, moments in self._optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser/{index}/{name}": value for name, value in moments.items()}
        return {name: value.detach().cpu().clone() for name, value in tensors.items()}

    def restore(self, state: State) -> None:
        self.network.load_state_dict(section(state, "network"))
        optimiser: dict[str, Any] = self._optimiser.state_dict() | {"state": {}}
        for index, weight in enumerate(self.network.parameters()):
            # The fused optimisers need each moment laid out in memory as its weight is.
            if moments := section(state, f"optimiser/{index}"):
                optimiser["state"][index] = {
                    name: torch.empty_like(weight).copy_(value) if value.ndim else value.clone()
                    for name, value in moments.items()
                }
        self._optimiser.load_state_dict(optimiser)


def section(state: State, name: str) -> State:
    prefix = f"{name}/"
    return {k.removeprefix(prefix): value for k, value in state.items() if k.startswith(prefix)}


def nested(name: str, state: State) -> State:
    return {f"{name}/{key}": value for key, value in state.items()}
