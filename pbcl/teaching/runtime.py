"""The second half of a notebook's set-up cell."""

import os
import shutil
import sys
import warnings
from pathlib import Path
from typing import Any

from IPython import get_ipython

from pbcl.teaching.output import style_results

DRIVE = Path("drive/MyDrive")  # where the set-up cell mounts it
# Such as the report that a new head is untrained, which is the point of fine-tuning.
QUIET_LIBRARIES = {
    "TRANSFORMERS_VERBOSITY": "error",
    "HF_HUB_VERBOSITY": "error",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
}


def set_up(drive: bool = False) -> None:
    """Style the notebook's output, and in Colab keep the runs and the wheel on Drive if asked."""
    in_colab = "google.colab" in sys.modules
    if hasattr(get_ipython(), "kernel"):
        style_results(get_ipython())
        _calm_the_output()
        os.environ.update(QUIET_LIBRARIES)
    if in_colab and not shutil.which("nvidia-smi"):
        print("No GPU is on. To get one: Runtime > Change runtime type.")
    if drive and in_colab:
        os.environ["PBCL_RUNS"] = str((DRIVE / "pbcl-runs").resolve())
        for wheel in Path().glob("pbcl-*any.whl"):
            shutil.copy(wheel, DRIVE)
        print("Runs are kept in pbcl-runs on your Google Drive. Choose this in every chapter.")
    elif in_colab:
        print(
            "Colab gives each notebook its own machine, and wipes it when it disconnects. To keep "
            "your runs, and for later chapters to find them, tick KEEP_RUNS_ON_DRIVE in each."
        )


class _ProgressOnly:
    """Standard error for a lesson: progress bars become plain output, and notices are dropped."""

    def __init__(self) -> None:
        self.red, self.in_notice = sys.stderr, False

    def __getattr__(self, name: str) -> Any:
        return getattr(self.red, name)

    def write(self, text: str) -> int:
        self.in_notice |= text.startswith("pbcl: ")
        if not self.in_notice:
            print(text, end="", flush=True)
        self.in_notice &= not text.endswith("\n")
        return len(text)


def _calm_the_output() -> None:
    """Leave only warnings in red. The site drops standard error whole, progress bars included."""
    if not os.environ.get("PBCL_BUILDING_SITE") and not isinstance(sys.stderr, _ProgressOnly):
        red, sys.stderr = sys.stderr, _ProgressOnly()
        warnings.showwarning = lambda message, *_, **__: print(f"Warning: {message}", file=red)
