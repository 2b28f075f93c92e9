"""Finding out within seconds whether the Hugging Face hub serves something."""

import os
from functools import cache
from pathlib import Path

PROBE_SECONDS = 5
TINY = "tiny"  # the one model that is built here and never downloaded


def offline() -> bool:
    """The hub's own switch, which we honour for every download."""
    return os.environ.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE")


@cache
def on_hub(name: str, kind: str = "model") -> bool:
    """Ask once, without the retries that make the loaders wait for minutes when offline."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    file = "config.json" if kind == "model" else "README.md"
    try:
        get_hf_file_metadata(hf_hub_url(name, file, repo_type=kind), timeout=PROBE_SECONDS)
    except Exception:  # the HTTP client, and so the exception types, vary with the hub's version
        return False
    return True


def model_available(name: str) -> bool:
    """Whether `name` is a folder, a model downloaded earlier, or one that the hub serves."""
    return name == TINY or Path(name).is_dir() or model_cached(name) or on_hub(name)


def model_cached(name: str) -> bool:
    from huggingface_hub import try_to_load_from_cache

    weights = ["model.safetensors", "model.safetensors.index.json", "pytorch_model.bin"]
    try:
        return any(isinstance(try_to_load_from_cache(name, file), str) for file in weights)
    except ValueError:  # not the name of a repository
        return False
