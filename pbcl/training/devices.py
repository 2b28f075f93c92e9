"""The device to train on, what differs between devices, and their record in a manifest."""

import os
import platform
from importlib.metadata import distributions
from typing import Any

import numpy as np
import torch

from pbcl.errors import InputError, first_line

LIBRARIES = ("pbcl", "torch", "transformers", "tokenizers", "numpy", "nltk")
# Tried in turn. float16 rounds small gradients to 0 unless the loss is scaled up first.
LOSS_SCALES = [2.0**power for power in (12, 8, 4, 0, -4, -8)]


def choose_device(name: str | None = None) -> torch.device:
    if name is None:
        accelerated = "mps" if torch.backends.mps.is_available() else "cpu"
        name = "cuda" if torch.cuda.is_available() else accelerated
    try:
        device = torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"The device {name!r} cannot be used: {first_line(error)}") from None
    if device.type not in ("cpu", "cuda", "mps"):
        raise InputError(f"The device must be cpu, cuda, cuda:<number> or mps, not {name!r}.")
    return device


def choose_precision(device: torch.device, name: str | None = None) -> torch.dtype:
    """What training computes in. The weights, and all predictions, are in float32."""
    if name is not None:
        return getattr(torch, name)
    if device.type != "cuda":
        return torch.float32
    # Not is_bf16_supported(): it says yes on a T4, which emulates bfloat16 slowly.
    return torch.bfloat16 if torch.cuda.get_device_capability(device) >= (8, 0) else torch.float16


def autocast(device: torch.device, precision: torch.dtype) -> torch.autocast:
    if precision == torch.float32:
        return torch.autocast("cpu", enabled=False)
    return torch.autocast(device.type, precision, cache_enabled=False)  # a graph cannot use it


def backward(loss: torch.Tensor, parameters: list[Any], precision: torch.dtype) -> None:
    """Compute the gradients. One that overflows float16 is computed again at a smaller scale.

    torch's `GradScaler` would skip that step, and so take more steps from an arm with a large loss.
    """
    if precision != torch.float16:
        loss.backward()
        return
    for scale in LOSS_SCALES:
        for parameter in parameters:
            parameter.grad = None
        (loss * scale).backward(retain_graph=True)
        gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
        torch._foreach_div_(gradients, scale)
        if torch.nn.utils.get_total_norm(gradients).isfinite():
            return


def seed_dropout(device: torch.device, *key: int) -> None:
    """Make the next step's dropout depend on `key` alone, so that resuming needs no RNG state."""
    seed = int(np.random.SeedSequence(key).generate_state(1)[0])
    if device.type == "cuda":
        torch.cuda.default_generators[device.index or 0].manual_seed(seed)
    elif device.type == "mps":
        torch.mps.manual_seed(seed)
    else:
        torch.default_generator.manual_seed(seed)


def send(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Copy to the device without making the host wait for it."""
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def describe_hardware(device: torch.device, precision: torch.dtype) -> dict[str, Any]:
    return {
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
        "precision": str(precision).removeprefix("torch."),
        "system": f"{platform.system()} {platform.machine()}",
        "cores": os.cpu_count(),
        "threads": torch.get_num_threads(),
    }


def library_versions() -> dict[str, str]:
    """One that is imported from a folder, without being installed, is "unknown"."""
    found = {name: next(iter(distributions(name=name)), None) for name in LIBRARIES}
    versions = {name: one.version if one else "unknown" for name, one in found.items()}
    return {"python": platform.python_version(), **versions}
