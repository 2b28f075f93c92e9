"""A fitted calibrator: applying it by class name, and keeping it as JSON."""

import json
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from pbcl.analysis.calibration_methods import METHODS, Parameters, can_fold, method_named
from pbcl.analysis.fingerprints import Fingerprint, marked_as_seen
from pbcl.arrays import as_floats
from pbcl.classes import CLASSES, as_nli, calibrator_columns, nli_class, nli_order
from pbcl.errors import InputError, first_line, quoted
from pbcl.metrics import score
from pbcl.predictions import Predictions, as_logits, as_predictions
from pbcl.support.atomic import atomically, user_path
from pbcl.temperature import (
    FitRows,
    UselessFit,
    fit_temperature,
    refuse_blind_sharpening,
    rows_to_fit,
)

FORMAT = 1
HARM = 1e-3  # a rise in NLL that is more than the fits' own caution explains


@dataclass(frozen=True, eq=False)
class Calibrator:
    """What `fit_calibrator` returns. Call it on `Predictions` to get calibrated ones.

    It has its `method`, the `classes` that it was fitted on, and its `parameters` as arrays. All
    but a temperature know their own rows by a `fingerprint`, so that no promise is made on those.
    """

    method: str
    classes: tuple[str, ...]
    parameters: Parameters = field(repr=False)
    fingerprint: Fingerprint | None = field(default=None, repr=False)

    def __call__(self, predictions: Predictions) -> Predictions:
        given = as_predictions(predictions)
        if given.three_way is None:
            logits = self._calibrated(given.logits, given.classes)
        else:
            logits = self._calibrated(given.three_way, CLASSES)
        calibrated = given.with_logits(logits, f"{self.method} calibrator")
        if self.fingerprint is None:
            return calibrated
        return marked_as_seen(calibrated, self.fingerprint.seen(given))

    def transform(
        self,
        logits: ArrayLike,
        classes: Sequence[str] | None = None,
        *,
        kind: str | None = None,
        mask: float | None = None,
    ) -> np.ndarray:
        """Calibrated logits for rows that need no labels, with the columns in the order given.

        `classes` names the columns. Without it they must be in the calibrator's own order.
        `kind` and `mask` declare what they do in `Predictions`.
        """
        names = self.classes if classes is None else list(map(str, classes))
        return self._calibrated(as_logits(as_floats(logits), kind, mask), names)

    def save(self, file: str | Path) -> None:
        """Write it as JSON, for `load_calibrator`."""
        content = {"format": FORMAT, "method": self.method, "classes": self.classes}
        content["parameters"] = {name: values.tolist() for name, values in self.parameters.items()}
        content |= self.fingerprint._asdict() if self.fingerprint else {}
        with atomically(user_path(file)) as draft:
            draft.write_text(json.dumps(content, indent=2), "utf-8")

    def _calibrated(self, logits: np.ndarray, classes: Sequence[str]) -> np.ndarray:
        knows_two = len(self.classes) == 2 and as_nli(self.classes)
        if knows_two and logits.shape[1] == 3 and (order := nli_order(classes)):
            return self._calibrated_as_two(logits, order.index(CLASSES[0]))
        columns = calibrator_columns(self.classes, classes, any_order=self.method == "temperature")
        if logits.shape[1] != len(columns):
            raise InputError(
                f"The calibrator has {len(columns)} classes, and the logits {logits.shape[1]}."
            )
        old = logits[:, columns].astype(np.float64)
        masked = np.isneginf(old)
        with np.errstate(invalid="ignore"):  # what a mask gives is replaced below
            new = METHODS[self.method].apply(old, **self.parameters)
        if masked.any():
            new[(~masked).sum(axis=1) == 1] = 0  # the one class that is left is certain
            new[masked] = -np.inf
        return new[:, np.argsort(columns)]

    def _calibrated_as_two(self, logits: np.ndarray, entailment: int) -> np.ndarray:
        """Calibrate entailment against the sum of the others, which keep their shares of it."""
        others = np.logaddexp.reduce(np.delete(logits, entailment, axis=1).astype(float), axis=1)
        names = sorted(self.classes, key=lambda name: nli_class(name) != CLASSES[0])
        two = self._calibrated(np.column_stack([logits[:, entailment], others]), names)
        shares = logits - np.where(np.isneginf(others), 0, others)[:, None]
        return np.where(np.arange(3) == entailment, two[:, :1], two[:, 1:] + shares)


def fit_calibrator(predictions: Predictions, method: str = "temperature") -> Calibrator:
    """Fit a `"temperature"`, `"vector"`, `"dirichlet"`, `"platt"` or `"isotonic"` calibrator.

    Fit it on other rows than those you report. All but a temperature can change the predicted
    class, and need every class among the labels. It refuses a fit that is known to be useless: on
    rows with hardly an error, a temperature for a model at chance, or one that makes its own rows'
    NLL worse. It warns if the rows are few for the method.
    """
    predictions = as_predictions(predictions)
    how, rows = method_named(method), rows_to_fit(predictions)
    calibrator = useful_fit(rows, method)
    if method != "temperature":  # whose one number is too little to flatter its own rows
        calibrator = replace(calibrator, fingerprint=Fingerprint.of(predictions))
    wanted = max(how.few_rows, len(rows.classes) ** 2 if method == "dirichlet" else 0)
    if len(rows) < wanted:
        warnings.warn(
            f"{len(rows):,} rows are few for {method}, which wants {wanted:,} or more. "
            "`pbcl choose` or `compare_calibrators` shows whether it helps on other rows.",
            stacklevel=2,
        )
    return calibrator


def fitted(rows: Predictions, method: str) -> Calibrator:
    """The best fit to rows that `rows_to_fit` has kept, whether or not it is of use."""
    how, classes = method_named(method), rows.classes
    if len(classes) > how.most_classes:
        raise InputError(
            f"{method} would fit {len(classes) ** 2:,} weights for {len(classes):,} classes, and "
            f"its limit is {how.most_classes:,} classes. Use a temperature or a vector."
        )
    labelled = np.bincount(rows.labels, minlength=len(classes))
    if method != "temperature" and not labelled.all():
        raise UselessFit(
            f"No row is labelled {quoted(classes[labelled.argmin()])}, so {method} would "
            "learn that it never occurs. Add such rows, or use a temperature."
        )
    # What can be folded into a three-class model is fitted on its three scores.
    to_fit = FitRows.of(rows, three_way=can_fold(method, len(CLASSES)))
    return Calibrator(method, CLASSES if to_fit.merged else classes, how.fit(to_fit))


def useful_fit(rows: Predictions, method: str) -> Calibrator:
    """The same, unless it is known to be useless."""
    if method == "temperature":
        classes = rows.classes if rows.three_way is None else CLASSES
        return Calibrator(method, classes, {"temperature": np.array(fit_temperature(rows))})
    calibrator = fitted(rows, method)
    after = calibrator(rows)
    refuse_blind_sharpening(rows, after)
    old, new = (score(one)["nll"] for one in (rows, after))
    if new > old + HARM:
        raise UselessFit(
            f"{method} is worse than no calibrator on the very rows that it was fitted on: their "
            f"NLL rises from {old:.4f} to {new:.4f}. Use a temperature, or none."
        )
    return calibrator


def load_calibrator(file: str | Path) -> Calibrator:
    """Read what `Calibrator.save` wrote. The file holds only names and numbers."""
    try:
        content = json.loads(user_path(file).read_bytes())
        if content["format"] != FORMAT:
            raise InputError(f"its format is {quoted(content['format'])}, and ours is {FORMAT}.")
        classes = tuple(map(str, content["classes"]))
        parameters = {}
        for name, axes in method_named(content["method"]).axes.items():
            values = parameters[name] = np.array(content["parameters"][name], dtype=np.float64)
            if values.ndim != axes or (axes and len(values) != len(classes)):
                raise InputError(f"{name} has the wrong shape for {len(classes)} classes.")
            if not np.isfinite(values).all():
                raise InputError(f"{name} is not finite.")
        known = {key: content[key] for key in Fingerprint._fields if key in content}
        fingerprint = Fingerprint(**known) if known else None
        calibrator = Calibrator(content["method"], classes, parameters, fingerprint)
        # A damaged file should fail now, when its name can be given.
        calibrator(Predictions(-np.ones((1, len(classes))), None, classes))
    except (OSError, ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
        cause = f"it lacks {error}." if isinstance(error, KeyError) else first_line(error)
        raise InputError(f"{file} cannot be read as a calibrator: {cause}") from None
    return calibrator
