"""A threshold together with its calibrator: applying it to new rows, and keeping it as JSON."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pbcl.analysis.calibrators import (
    Calibrator,
    check_format,
    load_calibrator,
    opened_json,
    save_json,
)
from pbcl.classes import CLASSES, TWO_CLASSES, matching_columns, nli_order
from pbcl.errors import InputError, notice, option, quoted, within
from pbcl.predictions import Predictions, as_predictions

FORMAT = 1


class Rule(dict[str, Any]):
    """What `fit_threshold` returns: its results by key, and a decision that can be shipped.

    Call it on `Predictions` as the model gave them, with or without labels. It applies its
    `calibrator`, if it has one, and returns a DataFrame with each row's `prediction`, its
    `confidence`, and whether it is `answered`. With `for_class`, a row is answered if it passes as
    that class, which is then its prediction. With `by`, each slice has its own threshold, and one
    that has none, or is new, is not answered. `classes` are those that it was fitted on.
    """

    def __init__(
        self,
        results: dict[str, Any],
        classes: Iterable[str],
        calibrator: Calibrator | None = None,
        by: str | None = None,
    ) -> None:
        super().__init__(results)
        self.classes, self.calibrator, self.by = tuple(classes), calibrator, by

    def __call__(self, predictions: Predictions) -> pd.DataFrame:
        rows = as_predictions(predictions)
        probabilities = self.probabilities(rows)
        answer = rows.predicted if rows.confidence_only else probabilities.argmax(axis=1)
        judged = self.classes.index(self["for_class"]) if "for_class" in self else answer
        each_row = np.arange(len(rows))
        answered = probabilities[each_row, judged] >= self._thresholds(rows)
        answer = np.where(answered, judged, answer)
        prediction = None if rows.confidence_only else pd.Index(self.classes)[answer]
        confidence = probabilities[each_row, answer]
        return pd.DataFrame(
            {"prediction": prediction, "confidence": confidence, "answered": answered}
        )

    def probabilities(self, rows: Predictions) -> np.ndarray:
        """The calibrated probabilities that the threshold is for, in the order of `classes`."""
        is_part = self.columns_of(rows)[:, None] == np.arange(len(self.classes))
        if self.calibrator is not None:  # only a fit needs to know the calibrator's own rows
            rows = replace(self.calibrator, fingerprint=None)(rows)
        return rows.probabilities @ is_part

    def columns_of(self, rows: Predictions) -> np.ndarray:
        """Where each class of these rows stands among `classes`."""
        # Rows without labels still have the three scores that two-class labels merged.
        if self.classes == TWO_CLASSES and (order := nli_order(rows.classes)):
            return np.array([int(name != CLASSES[0]) for name in order])
        if (columns := matching_columns(self.classes, rows.classes)) is None:
            raise InputError(
                f"The rule was fitted on the classes {quoted(', '.join(self.classes))}, not on "
                f"{quoted(', '.join(rows.classes))}. If they match, give {option('classes')}."
            )
        return np.argsort(columns)

    def save(self, file: str | Path) -> None:
        """Write it and its calibrator as one JSON file, for `load_rule`."""
        content = {"format": FORMAT, "classes": self.classes, "for_class": None, **self}
        content |= {"by": self.by, "slices": self._slices()}
        save_json(content | {"calibrator": self.calibrator and self.calibrator.to_dict()}, file)

    def _slices(self) -> dict[str, Any]:
        if "slices" in self and self.by is None:
            raise InputError("To use it on new rows, fit it with a column's name as `by`.")
        return {_slice_name(name): own for name, own in self.get("slices", {}).items()}

    def _thresholds(self, rows: Predictions) -> np.ndarray:
        """One for all rows, or one for each. NaN stands for none, since no score reaches it."""
        if not (slices := self._slices()):
            return np.array(self["threshold"], dtype=float)
        which, values = pd.factorize(rows.column(str(self.by)), use_na_sentinel=False)
        names = list(map(_slice_name, values))
        if new := [name for name in names if name not in slices]:
            notice(f"Not answered, as the rule has not seen them: {quoted(', '.join(new))}.")
        return np.array([slices.get(name, {}).get("threshold") for name in names], float)[which]


def load_rule(file: str | Path) -> Rule:
    """Read what `Rule.save` wrote. The file holds only names and numbers."""
    with opened_json(file, "a rule") as content:
        if "method" in content:
            raise InputError("it is a calibrator, and has no threshold.")
        check_format(content, FORMAT)
        classes, by, calibrator = content["classes"], content["by"], content["calibrator"]
        for own in [content, *dict(content["slices"]).values()]:
            if own["threshold"] is not None:
                within("a threshold", own["threshold"], 0, 1)
        for name in "promised_risk", "confidence_level":
            within(name, content[name], 0, 1)
        if content["for_class"] not in (None, *classes) or bool(by) != bool(content["slices"]):
            raise InputError("its class or its slices do not match the rest.")
        unused = [key for key in ("for_class", "slices") if not content[key]]
        not_results = {"format", "classes", "by", "calibrator", *unused}
        results = {key: value for key, value in content.items() if key not in not_results}
        calibrator = None if calibrator is None else Calibrator.from_dict(calibrator)
        return Rule(results, map(str, classes), calibrator, by)


def load_saved(file: str | Path) -> Rule | Calibrator:
    """Whichever of the two the file holds."""
    with opened_json(file, "a calibrator or a rule") as content:
        is_rule = "method" not in content
    return load_rule(file) if is_rule else load_calibrator(file)


def _slice_name(value: Any) -> str:
    """The same from any format of file. One empty cell turns a column's integers into floats."""
    is_whole = isinstance(value, float) and value.is_integer()
    return "nan" if pd.isna(value) else str(int(value) if is_whole else value)
