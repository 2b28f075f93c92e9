"""`speed_up`, which makes a model's own forward pass pack its batch."""

import threading
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache, wraps
from typing import Any, TypeVar

import torch

from pbcl.training.fast.kernels import CheapKernels
from pbcl.training.fast.packing import PACKED_INPUTS, can_pack, can_pack_batch, packed

Model = TypeVar("Model", bound=torch.nn.Module)

PASSED_ON = ("labels", "num_items_in_batch", "return_dict")
_ONE_CALL_AT_A_TIME = threading.RLock()  # a packed call puts hooks on the model while it lasts


def speed_up(model: Model) -> Model:
    """Make a Hugging Face sequence classifier skip the arithmetic on padding, and return it.

    It stays the same model, with the same logits and gradients, in any loop or `Trainer`. Its
    dropout has the same rate but other random draws. `save_pretrained` writes an ordinary
    checkpoint.

    On the CPU, a BERT, ELECTRA, RoBERTa or DeBERTa-v2/v3 classifier then packs several rows of a
    padded batch into one, kept apart by the attention mask. Hooks on its inner layers see those
    packed rows. All else runs unchanged: another architecture or a subclass of yours, a GPU,
    gradient checkpointing, and a call that asks for hidden states or attentions.
    """
    for module in model.modules():  # the classifier may be inside an adapter's wrapper
        if can_pack(module) and not hasattr(module, "plain_class"):
            module.__class__ = _packing_class(type(module))  # type: ignore[arg-type]
    return model


def fast_logits(model: Any, inputs: dict[str, torch.Tensor]) -> torch.Tensor:
    """For `run` and `predict`, where a model that cannot be packed still gets cheaper kernels."""
    if can_pack(model):
        return _call(model, model, inputs).logits
    with CheapKernels() if model.device.type == "cpu" else nullcontext():
        return model(**inputs).logits


def _call(model: Any, forward: Callable[..., Any], inputs: dict[str, Any]) -> Any:
    given = {name: one for name, one in inputs.items() if one is not None and one is not False}
    # Not model.device, which fails on the replicas of DataParallel.
    is_on_cpu = model.base_model.embeddings.LayerNorm.weight.is_cpu
    # A trace would keep one batch's layout for all later ones.
    if not is_on_cpu or torch.compiler.is_compiling() or torch.jit.is_tracing():
        return forward(**inputs)
    with _ONE_CALL_AT_A_TIME:
        if given.keys() - {*PACKED_INPUTS, *PASSED_ON} or not can_pack_batch(model, given):
            return forward(**inputs)
        with packed(model, given) as grid, CheapKernels():
            return forward(**inputs | grid)


@cache
def _packing_class(plain: Any) -> type:
    """A subclass under the same name, which is what `save_pretrained` and `Trainer` look at.

    A forward set on the instance would still use the original's weights in a shallow copy, such
    as `DataParallel` makes for each GPU.
    """

    @wraps(plain.forward)
    def forward(self: Any, *arguments: Any, **inputs: Any) -> Any:
        if len(arguments) > len(PACKED_INPUTS):
            return plain.forward(self, *arguments, **inputs)
        inputs = dict(**dict(zip(PACKED_INPUTS, arguments, strict=False)), **inputs)
        return _call(self, plain.forward.__get__(self), inputs)

    def pickled(self: Any, protocol: int) -> Any:
        return _empty_model, (plain,), self.__getstate__()

    members = {"forward": forward, "__reduce_ex__": pickled, "plain_class": plain}
    return type(plain.__name__, (plain,), members | {"__module__": plain.__module__})


def _empty_model(plain: Any) -> Any:
    return object.__new__(_packing_class(plain))
