"""Run the notebook on standard input in a new kernel, and write its outputs to the file named.

It is a process of its own, so that it ends with the build, however that is stopped.
"""

import json
import os
import re
import sys
import threading
from pathlib import Path

import nbformat
import stand_ins
import zmq
from jupyter_client import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError

WATCH = """import sys
sys.path.insert(0, {tools!r})
__import__("stand_ins").watch({log!r})
if {is_lesson}:
    __import__("phone").add_to_every_figure()
del sys.path[0], sys"""
COLOUR = re.compile(r"\x1b\[[\d;]*m")


class PrivateKernels(AsyncKernelManager):
    """Other users of the computer could read a connection that is not encrypted."""

    def __init__(self, **options: object) -> None:
        super().__init__(**options)
        if self.has_trait("transport_encryption") and zmq.has("curve"):
            self.transport_encryption = "auto"


def end_with_the_build() -> None:
    os.read(sys.stdin.fileno(), 1)  # returns when the build closes the pipe, or dies
    os._exit(1)  # a kernel ends when its parent has gone


def main() -> None:
    result = Path(sys.argv[1])
    log = result.with_suffix(".log")
    notebook = nbformat.reads(sys.stdin.readline(), 4)
    threading.Thread(target=end_with_the_build, daemon=True).start()
    is_lesson = any("setup" in cell.metadata.get("tags", []) for cell in notebook.cells)
    watch = WATCH.format(tools=str(Path(__file__).parent), log=str(log), is_lesson=is_lesson)
    notebook.cells.insert(0, nbformat.v4.new_code_cell(watch))
    client = NotebookClient(
        notebook, timeout=None, startup_timeout=300, kernel_manager_class=PrivateKernels
    )
    try:
        client.execute()
    except (CellExecutionError, DeadKernelError) as error:
        sys.exit(COLOUR.sub("", str(error)))
    outputs = [cell.outputs for cell in notebook.cells[1:] if cell.cell_type == "code"]
    result.write_text(json.dumps({"outputs": outputs, "missed": stand_ins.logged(log)}), "utf-8")


if __name__ == "__main__":
    main()
