"""One training step: the same code on every device, captured or not."""

from contextlib import nullcontext
from typing import Any, NamedTuple

import torch

from pbcl.loss import BundleLoss
from pbcl.training.devices import autocast, choose_precision
from pbcl.training.dropout import CheapDropout
from pbcl.training.packing import Layout, pair_logits
from pbcl.training.tokens import Tokens

MAX_GRADIENT_NORM = 1.0


class Batch(NamedTuple):
    layout: Layout
    labels: torch.Tensor
    weights: torch.Tensor


class Step:
    """A model with its optimiser. Nothing in a step makes the host wait for the device."""

    def __init__(
        self, model: Any, tokens: Tokens, loss: BundleLoss, precision: torch.dtype | None = None
    ) -> None:
        self.model, self.tokens, self.loss = model, tokens, loss
        self.device: torch.device = model.device
        self.precision = precision or choose_precision(self.device)
        self.parameters = list(model.parameters())
        on_cuda = self.device.type == "cuda"
        self.optimizer = torch.optim.AdamW(
            self.parameters,
            # A graph would freeze a plain number, so on CUDA the rate lives in a tensor.
            lr=torch.zeros((), device=self.device) if on_cuda else 0.0,
            weight_decay=0.0,
            fused=True,
            capturable=on_cuda,
        )
        self.scaler = torch.amp.GradScaler(
            self.device.type, enabled=self.precision == torch.float16
        )
        on_cpu = self.device.type == "cpu"
        self.dropout = CheapDropout if on_cpu else nullcontext
        self.embedding: Any = _sparse_embedding(model) if on_cpu else None

    def __call__(self, batch: Batch) -> torch.Tensor:
        """Update the model, and return the three parts of the loss."""
        with autocast(self.device, self.precision), self.dropout():
            logits = pair_logits(self.model, self.tokens, batch.layout)
        parts = self.loss.parts(logits, batch.labels, batch.weights)
        self.scaler.scale(self.loss._mix(parts)).backward()  # scales only in float16
        self.scaler.unscale_(self.optimizer)
        torch.nn.utils.clip_grad_norm_(self.parameters, MAX_GRADIENT_NORM)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.clear_gradients()
        return torch.stack(parts).detach()

    def clear_gradients(self) -> None:
        for parameter in self.parameters:
            if parameter is self.embedding and parameter.grad is not None:
                parameter.grad.zero_()
            else:
                parameter.grad = None

    def set_learning_rate(self, rate: float) -> None:
        (group,) = self.optimizer.param_groups
        if isinstance(group["lr"], torch.Tensor):
            group["lr"].fill_(rate)
        else:
            group["lr"] = rate

    def state(self) -> dict[str, Any]:
        return {
            "model": self.model.state_dict(),
            "moments": self.optimizer.state_dict()["state"],
            "scaler": self.scaler.state_dict(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        """The state may come from another device, so the optimiser keeps its own settings."""
        self.model.load_state_dict(state["model"])
        self.optimizer.load_state_dict({**self.optimizer.state_dict(), "state": state["moments"]})
        if state["scaler"]:
            self.scaler.load_state_dict(state["scaler"])


def _sparse_embedding(model: Any) -> torch.Tensor | None:
    """Add the few word vectors' gradients to one kept buffer, not to a new one each step."""
    try:
        embedding = model.get_input_embeddings()
    except NotImplementedError:  # a model that reads characters
        return None
    if type(embedding) is not torch.nn.Embedding:
        return None
    embedding.sparse = True
    embedding.weight.grad = torch.zeros_like(embedding.weight)
    return embedding.weight
