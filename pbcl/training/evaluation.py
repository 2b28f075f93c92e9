"""Calibration in the log of a `transformers.Trainer`. It needs no torch."""

import math
import warnings
from typing import Any

import numpy as np

from pbcl.arrays import as_floats, could_be_probabilities, is_one_a_row
from pbcl.errors import InputError
from pbcl.metrics import score
from pbcl.predictions import Predictions

LOGGED = ("accuracy", "ece", "nll", "overconfidence")


def compute_metrics(evaluation: Any) -> dict[str, float]:
    """For `Trainer(compute_metrics=...)`: the `accuracy`, `ece`, `nll` and `overconfidence`.

    To keep the best checkpoint, give `metric_for_best_model="ece_loss"` or `"nll_loss"`. They are
    the ECE and the NLL again, under names that `Trainer` knows to minimise.

    It never stops training. An evaluation that cannot be scored, such as one whose logits could be
    probabilities, gets NaN and a warning with the cause.
    """
    if hasattr(evaluation, "label_ids"):
        evaluation = evaluation.predictions, evaluation.label_ids
    try:
        scores = score(_evaluated(*evaluation) if isinstance(evaluation, tuple) else evaluation)
    except InputError as error:
        warnings.warn(f"The metrics of this evaluation are NaN: {error}", stacklevel=2)
        scores = dict.fromkeys(LOGGED, math.nan)
    logged = {name: scores[name] for name in LOGGED}
    return logged | {"ece_loss": scores["ece"], "nll_loss": scores["nll"]}


def _evaluated(logits: Any, labels: Any) -> Predictions:
    def of_model(output: Any) -> Any:
        """`Trainer` passes on all that a model returns, the logits first."""
        return output[0] if isinstance(output, tuple) else output

    # With `eval_do_concat_batches=False` both come as lists of batches.
    if isinstance(labels, list) and all(isinstance(batch, np.ndarray) for batch in labels):
        logits = np.concatenate([of_model(batch) for batch in logits])
        labels = np.concatenate(labels)
    logits = as_floats(of_model(logits))
    fix = "If preprocess_logits_for_metrics is set, it must return the logits."
    if is_one_a_row(logits) and (logits == logits.round()).all():
        raise InputError(f"the outputs are whole numbers, so they could be classes. {fix}")
    if could_be_probabilities(logits):
        raise InputError(f"the outputs could be logits or probabilities. {fix}")
    # Declared classes are believed, so that a model which has learnt nothing yet is scored too.
    return Predictions(logits, labels, range(2 if is_one_a_row(logits) else logits.shape[-1]))
