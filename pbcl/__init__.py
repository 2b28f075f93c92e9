"""Premise-bundled contrastive learning, and the tools to measure calibration.

The names in `__all__` are the public interface; submodules are private. Each is imported on
first use, so that `import pbcl` loads neither torch, transformers nor datasets.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pbcl.analysis.bootstrap import compare
    from pbcl.analysis.metrics import reliability, score
    from pbcl.analysis.temperature import fit_temperature
    from pbcl.bundling import bundle
    from pbcl.data.pairs import describe_pairs, load_pairs
    from pbcl.data.prediction_files import apply_temperature, load_predictions, save_predictions
    from pbcl.loss import BundleLoss
    from pbcl.plots.calibration import plot_abstention, plot_confidence, plot_reliability
    from pbcl.plots.differences import plot_differences
    from pbcl.plots.errors import plot_categories
    from pbcl.plots.training import plot_training
    from pbcl.predictions import Predictions
    from pbcl.reporting import report
    from pbcl.study.merging import merge_runs
    from pbcl.study.paper_tables import paper_table
    from pbcl.study.recording import export_run, load_run
    from pbcl.study.results import Run
    from pbcl.study.running import run
    from pbcl.study.verdict import verdict
    from pbcl.training.inference import predict
    from pbcl.training.trainer import BundleTrainer
    from pbcl.weighting import overlap, pair_weights

_MODULES = {
    "analysis.bootstrap": ["compare"],
    "analysis.metrics": ["reliability", "score"],
    "analysis.temperature": ["fit_temperature"],
    "bundling": ["bundle"],
    "data.pairs": ["describe_pairs", "load_pairs"],
    "data.prediction_files": ["apply_temperature", "load_predictions", "save_predictions"],
    "loss": ["BundleLoss"],
    "plots.calibration": ["plot_abstention", "plot_confidence", "plot_reliability"],
    "plots.differences": ["plot_differences"],
    "plots.errors": ["plot_categories"],
    "plots.training": ["plot_training"],
    "predictions": ["Predictions"],
    "reporting": ["report"],
    "study.merging": ["merge_runs"],
    "study.paper_tables": ["paper_table"],
    "study.recording": ["export_run", "load_run"],
    "study.results": ["Run"],
    "study.running": ["run"],
    "study.verdict": ["verdict"],
    "training.inference": ["predict"],
    "training.trainer": ["BundleTrainer"],
    "weighting": ["overlap", "pair_weights"],
}

__all__ = [
    "BundleLoss",
    "BundleTrainer",
    "Predictions",
    "Run",
    "apply_temperature",
    "bundle",
    "compare",
    "describe_pairs",
    "export_run",
    "fit_temperature",
    "load_pairs",
    "load_predictions",
    "load_run",
    "merge_runs",
    "overlap",
    "pair_weights",
    "paper_table",
    "plot_abstention",
    "plot_categories",
    "plot_confidence",
    "plot_differences",
    "plot_reliability",
    "plot_training",
    "predict",
    "reliability",
    "report",
    "run",
    "save_predictions",
    "score",
    "verdict",
]


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"pbcl.{module}"), name)
    raise AttributeError(f"module 'pbcl' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
