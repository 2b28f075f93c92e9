"""Time each calibrator's fit beside scikit-learn's.

python -m benchmarks.calibrators
"""

import time
from collections.abc import Callable
from functools import partial
from statistics import median

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

import pbcl
from pbcl.analysis.calibration_methods import METHODS, log_odds

ROWS = 100_000


class Scores(ClassifierMixin, BaseEstimator):
    """A classifier whose input is its own scores, for peers that want a model."""

    def fit(self, scores: object, labels: np.ndarray) -> "Scores":
        self.classes_ = np.unique(labels)
        return self

    def decision_function(self, scores: np.ndarray) -> np.ndarray:
        return scores

    def predict_proba(self, scores: np.ndarray) -> np.ndarray:
        return softmax(scores, axis=1)

    def predict(self, scores: np.ndarray) -> np.ndarray:
        return scores.argmax(axis=1)


def seconds(work: Callable[[], object]) -> tuple[float, float]:
    """The medians of three runs by the clock and in CPU time, after one run to load its imports."""
    work()
    times = []
    for _ in range(3):
        clock, cpu = time.perf_counter(), time.process_time()
        work()
        times.append((time.perf_counter() - clock, time.process_time() - cpu))
    return median(one[0] for one in times), median(one[1] for one in times)


def fits(predictions: pbcl.Predictions) -> pd.DataFrame:
    labels = predictions.labels
    model = FrozenEstimator(Scores().fit(None, labels))

    def calibrated(method: str, scores: np.ndarray) -> Callable[[], object]:
        # One split, since a frozen model has nothing to cross-validate.
        every_row = [(np.arange(ROWS), np.arange(ROWS))]
        return partial(
            CalibratedClassifierCV(model, method=method, cv=every_row).fit, scores, labels
        )

    odds, log_p = log_odds(predictions.logits), np.log(predictions.probabilities)
    peers: dict[str, Callable[[], object]] = {
        "temperature": calibrated("temperature", predictions.logits),
        "dirichlet": partial(LogisticRegression(C=1e9, tol=1e-7, max_iter=2000).fit, log_p, labels),
        "platt": calibrated("sigmoid", odds),
        "isotonic": calibrated("isotonic", odds),
    }
    times = {
        method: seconds(partial(pbcl.fit_calibrator, predictions, method))
        + (seconds(peers[method]) if method in peers else (np.nan, np.nan))
        for method in METHODS
        if method != "none"
    }
    table = pd.DataFrame(times, index=["pbcl_s", "pbcl_cpu_s", "sklearn_s", "sklearn_cpu_s"]).T
    return table.assign(ratio=table["pbcl_s"] / table["sklearn_s"])


def too_sure(rows: int, classes: int) -> pbcl.Predictions:
    rng = np.random.default_rng(0)
    true = 3 * rng.standard_normal((rows, classes))
    labels = (true + rng.gumbel(size=true.shape)).argmax(axis=1)
    return pbcl.Predictions(2 * true + np.linspace(0, 1, classes), labels)


def main() -> None:
    print(f"A fit on {ROWS:,} rows of 3 classes")
    print(fits(too_sure(ROWS, 3)).round(2).to_string(na_rep="-"), flush=True)


if __name__ == "__main__":
    main()
