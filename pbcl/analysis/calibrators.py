"""A fitted calibrator: applying it by class name, and keeping it as JSON."""

import json
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pbcl.analysis.calibration_methods import (
    METHODS,
    FitRows,
    Parameters,
    can_fold,
    fit_floor,
    method_named,
)
from pbcl.analysis.fingerprints import Fingerprint, marked_as_seen
from pbcl.arrays import log_softmax
from pbcl.classes import CLASSES, as_nli, matching_columns, nli_class, nli_order, numbered
from pbcl.errors import InputError, first_line, notice, option, quoted, within
from pbcl.metrics import blocks
from pbcl.predictions import Predictions, as_predictions, has_zeros, scored_classes
from pbcl.support.atomic import atomically, user_path
from pbcl.temperature import UselessFit, fit_temperature, refuse_blind_sharpening, rows_to_fit

FORMAT = 2  # the first had no floor
HARM = 1e-3  # a rise in NLL that is more than the fits' own caution explains
CHECKED_ROWS, MANY_ERRORS = 20_000, 100  # such a sample shows whether a fit does harm
CLASS_BLIND = ("none", "temperature")


@dataclass(frozen=True, eq=False)
class Calibrator:
    """What `fit_calibrator` returns. Call it on `Predictions` to get calibrated ones.

    It has its `method`, the `classes` that it was fitted on, and its `parameters` as arrays. If
    its rows had a probability of 0, it first adds a fitted `floor` to every probability. All but a
    temperature know their rows by a `fingerprint`, so that no threshold is fitted on those.
    """

    method: str
    classes: tuple[str, ...]
    parameters: Parameters = field(repr=False)
    fingerprint: Fingerprint | None = field(default=None, repr=False)
    floor: float = 0.0

    def __call__(self, predictions: Predictions) -> Predictions:
        given = as_predictions(predictions)
        logits = floored(given, self.floor).scores
        if self.method not in ("none", "isotonic") and not self.floor and has_zeros(given):
            notice("Probabilities of 0 stay 0: the calibrator has no floor. Fit it on such rows.")
        logits = np.where(given.masked_scores, -np.inf, self._mapped(logits, scored_classes(given)))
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
        names = self.classes if classes is None else classes
        return self(Predictions(logits, None, names, kind=kind, mask=mask)).logits

    def columns_in(self, classes: Sequence[str]) -> list[int]:
        """Where its own classes stand among these. A temperature takes numbers for any names."""
        if (columns := matching_columns(self.classes, classes)) is not None:
            return columns
        is_unnamed = len(classes) == len(self.classes) and any(
            map(numbered, (classes, self.classes))
        )
        if is_unnamed and self.method in CLASS_BLIND:
            return list(range(len(classes)))
        fix = f" If they are the same, name the numbered ones with {option('classes')}."
        raise InputError(
            f"The calibrator was fitted on the classes {quoted(', '.join(self.classes))}, not on "
            f"{quoted(', '.join(classes))}.{fix * is_unnamed}"
        )

    def save(self, file: str | Path) -> None:
        """Write it as JSON, for `load_calibrator`."""
        save_json(self.to_dict(), file)

    def to_dict(self) -> dict[str, Any]:
        """What `save` writes."""
        content = {"format": FORMAT, "method": self.method, "classes": list(self.classes)}
        parameters = {name: values.tolist() for name, values in self.parameters.items()}
        keys = self.fingerprint._asdict() if self.fingerprint else {}
        return content | {"floor": self.floor, "parameters": parameters} | keys

    @classmethod
    def from_dict(cls, content: dict[str, Any]) -> "Calibrator":
        """The reverse of `to_dict`, for any format so far."""
        check_format(content, FORMAT)
        classes, parameters = tuple(map(str, content["classes"])), {}
        for name, axes in method_named(content["method"]).axes.items():
            values = parameters[name] = np.array(content["parameters"][name], dtype=np.float64)
            if values.ndim != axes or (axes and len(values) != len(classes)):
                raise InputError(f"{name} has the wrong shape for {len(classes)} classes.")
            if not np.isfinite(values).all():
                raise InputError(f"{name} is not finite.")
        keys = {key: content[key] for key in Fingerprint._fields if key in content}
        floor = within("floor", content["floor"], 0, 1) if content["format"] > 1 else 0.0
        fingerprint = Fingerprint(**keys) if keys else None
        calibrator = cls(content["method"], classes, parameters, fingerprint, floor)
        # A damaged file should fail now, when its name can be given.
        calibrator(Predictions(-np.ones((1, len(classes))), None, classes, ids="0", texts="0"))
        return calibrator

    def _mapped(self, logits: np.ndarray, classes: Sequence[str]) -> np.ndarray:
        knows_two = len(self.classes) == 2 and as_nli(self.classes)
        if knows_two and logits.shape[1] == 3 and (order := nli_order(classes)):
            return self._mapped_as_two(logits, order.index(CLASSES[0]))
        columns = self.columns_in(classes)
        old = logits[:, columns].astype(np.float64)
        with np.errstate(invalid="ignore"):  # what -inf gives is replaced below
            new = METHODS[self.method].apply(old, **self.parameters)
        # Isotonic curves end level, so they alone have a value for a probability of 0.
        if self.method != "isotonic" and (ruled_out := np.isneginf(old)).any():
            new[(~ruled_out).sum(axis=1) == 1] = 0  # the one class that is left is certain
            new[ruled_out] = -np.inf
        return new[:, np.argsort(columns)]

    def _mapped_as_two(self, logits: np.ndarray, entailment: int) -> np.ndarray:
        """Calibrate entailment against the sum of the others, which keep their shares of it."""
        others = np.logaddexp.reduce(np.delete(logits, entailment, axis=1).astype(float), axis=1)
        names = sorted(self.classes, key=lambda name: nli_class(name) != CLASSES[0])
        two = self._mapped(np.column_stack([logits[:, entailment], others]), names)
        shares = logits - np.where(np.isneginf(others), 0, others)[:, None]
        return np.where(np.arange(3) == entailment, two[:, :1], two[:, 1:] + shares)


def fit_calibrator(predictions: Predictions, method: str = "temperature") -> Calibrator:
    """Fit a `"temperature"`, `"vector"`, `"dirichlet"`, `"platt"` or `"isotonic"` calibrator.

    `"none"` gives one that changes nothing. Fit it on other rows than those you report. All but a
    temperature can change the predicted class, and need every class among the labels. It refuses a
    fit that is known to be useless: on rows with hardly an error, a temperature for a model at
    chance, or one that makes its own rows' NLL worse. It warns if the rows are few for the method.
    """
    predictions, how = as_predictions(predictions), method_named(method)
    if method == "none":
        return Calibrator(method, scored_classes(predictions), {})
    rows = rows_to_fit(predictions)
    floor = floor_for(rows)
    calibrator = useful_fit(floored(rows, floor), method)
    wanted = max(how.few_rows, len(rows.classes) ** 2 if method == "dirichlet" else 0)
    if len(rows) < wanted:
        warnings.warn(
            f"{len(rows):,} rows are few for {method}, which wants {wanted:,} or more. "
            "`pbcl choose` or `compare_calibrators` shows whether it helps on other rows.",
            stacklevel=2,
        )
    # A temperature's one number is too little to flatter its own rows.
    fingerprint = None if method in CLASS_BLIND else Fingerprint.of(predictions)
    return replace(calibrator, floor=floor, fingerprint=fingerprint)


def floor_for(rows: Predictions) -> float:
    """The best floor for rows that `rows_to_fit` has kept, or 0 if no probability is 0."""
    return fit_floor(FitRows.of(rows), rows.masked_scores) if has_zeros(rows) else 0.0


def floored(rows: Predictions, floor: float) -> Predictions:
    """The same rows with `floor` added to each probability that is not masked."""
    if not floor:
        return rows
    logits = np.logaddexp(log_softmax(rows.scores), np.log(floor))
    return rows.with_logits(np.where(rows.masked_scores, -np.inf, logits), "floor")


def fitted(rows: Predictions, method: str) -> Calibrator:
    """The best fit to rows that are kept and floored, whether or not it is of use."""
    how, classes = method_named(method), rows.classes
    if len(classes) > how.most_classes:
        raise InputError(
            f"{method} would fit {len(classes) ** 2:,} weights for {len(classes):,} classes, and "
            f"its limit is {how.most_classes:,} classes. Use a temperature or a vector."
        )
    labelled = np.bincount(rows.labels, minlength=len(classes))
    if method not in CLASS_BLIND and not labelled.all():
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
        temperature = np.array(fit_temperature(rows))
        return Calibrator(method, scored_classes(rows), {"temperature": temperature})
    calibrator = fitted(rows, method)
    if rows.weights is None and (~rows.correct).sum() > MANY_ERRORS * len(rows) / CHECKED_ROWS:
        rows = rows[np.random.default_rng(0).permutation(len(rows))[:CHECKED_ROWS]]
    after = calibrator(rows)
    refuse_blind_sharpening(rows, after)
    if (new := _nll(after)) > (old := _nll(rows)) + HARM:
        raise UselessFit(
            f"{method} is worse than no calibrator on the very rows that it was fitted on: their "
            f"NLL rises from {old:.4f} to {new:.4f}. Use a temperature, or none."
        )
    return calibrator


def _nll(rows: Predictions) -> float:
    return -np.average(
        np.hstack([one.log_likelihood for one in blocks(rows)]), weights=rows.weights
    )


def load_calibrator(file: str | Path) -> Calibrator:
    """Read what `Calibrator.save` wrote. The file holds only names and numbers."""
    with opened_json(file, "a calibrator") as content:
        if "threshold" in content:
            raise InputError("it is a rule, which holds a threshold too.")
        return Calibrator.from_dict(content)


def save_json(content: dict[str, Any], file: str | Path) -> None:
    with atomically(user_path(file)) as draft:
        draft.write_text(json.dumps(content, indent=2), "utf-8")


@contextmanager
def opened_json(file: str | Path, kind: str) -> Iterator[Any]:
    """Yield the file's content, and name the file in whatever error its damage causes."""
    try:
        yield json.loads(user_path(file).read_bytes())
    except (OSError, ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
        cause = f"it lacks {error}." if isinstance(error, KeyError) else first_line(error)
        raise InputError(f"{file} cannot be read as {kind}: {cause}") from None


def check_format(content: dict[str, Any], newest: int) -> None:
    if content["format"] not in range(1, newest + 1):
        found = quoted(content["format"])
        raise InputError(f"its format is {found}, and this pbcl reads up to {newest}. Upgrade it.")
