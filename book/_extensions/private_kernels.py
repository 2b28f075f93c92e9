"""Encrypt the build's connection to its kernels, which otherwise warn on every chapter."""

from typing import Any

import zmq
from nbclient import NotebookClient

create_kernel_manager = NotebookClient.create_kernel_manager


def create_encrypting_manager(client: NotebookClient) -> Any:
    manager = create_kernel_manager(client)
    if manager.has_trait("transport_encryption") and zmq.has("curve"):
        manager.transport_encryption = "auto"
    return manager


def setup(app: Any) -> dict[str, bool]:
    # Jupyter Book passes no options to its notebook runner, so the runner itself is changed.
    NotebookClient.create_kernel_manager = create_encrypting_manager  # type: ignore[assignment]
    return {"parallel_read_safe": True, "parallel_write_safe": True}
