"""Calibration in the log of a `transformers.Trainer`. It needs no torch."""

from typing import Any

import numpy as np

from pbcl.arrays import as_floats, is_one_a_row
from pbcl.errors import InputError
from pbcl.metrics import score
from pbcl.misreadings import refuse_probabilities_as_logits
from pbcl.predictions import Predictions


def compute_metrics(evaluation: Any) -> dict[str, float]:
    """For `Trainer(compute_metrics=...)`: the `accuracy`, `ece`, `nll` and `overconfidence`.

    To keep the best checkpoint, give `metric_for_best_model="ece_loss"` or `"nll_loss"`. They are
    the ECE and the NLL again, under names that `Trainer` knows to minimise.
    """
    if hasattr(evaluation, "label_ids"):
        evaluation = evaluation.predictions, evaluation.label_ids
    scores = score(_evaluated(*evaluation) if isinstance(evaluation, tuple) else evaluation)
    logged = {name: scores[name] for name in ("accuracy", "ece", "nll", "overconfidence")}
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
    where = "in preprocess_logits_for_metrics: calibration needs the logits."
    if is_one_a_row(logits) and (logits == logits.round()).all():
        raise InputError(f"These are class numbers. Do not take the argmax {where}")
    try:
        refuse_probabilities_as_logits(logits)
    except InputError:  # its cure is an argument that `Trainer` cannot pass
        raise InputError(f"These are probabilities. Do not take the softmax {where}") from None
    # Declared classes are believed, so that a model which has learnt nothing yet stops no training.
    return Predictions(logits, labels, range(2 if is_one_a_row(logits) else logits.shape[-1]))
