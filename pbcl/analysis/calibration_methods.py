"""Five ways to calibrate logits. Each is a fit that returns arrays, and a map that takes them.

No map changes if a constant is added to a row, so probabilities and logits give the same fit.
A masked class comes as -inf. A fit leaves it out, and what a map returns for it is discarded.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression, minimize
from scipy.special import expit, log_expit
from threadpoolctl import threadpool_limits

from pbcl.arrays import log_softmax
from pbcl.errors import InputError, quoted
from pbcl.predictions import Predictions
from pbcl.support.progress import if_slow, progress_bar
from pbcl.temperature import best_temperature

# A weak L2 penalty on the weights of scaled features. It keeps a fit on few rows finite.
PENALTY = 0.1
TOLERANCE = 1e-12
MANY_CLASSES, MAX_DIRICHLET_CLASSES = 20, 256
MERGED_LABELS = np.array([0, 1, 1])

Parameters = dict[str, np.ndarray]


class FitRows(NamedTuple):
    """What a calibrator learns from. If `merged`, the label 1 stands for two of three columns."""

    logits: np.ndarray
    labels: np.ndarray
    counts: np.ndarray
    merged: bool

    @classmethod
    def of(cls, rows: Predictions, three_way: bool = True) -> "FitRows":
        merged = three_way and rows.three_way is not None
        logits = np.asarray(rows.three_way if merged else rows.logits, dtype=np.float64)
        weights = np.ones(len(rows)) if rows.weights is None else rows.weights
        # The lightest row counts as one, unless it is far lighter than the rest.
        return cls(logits, rows.labels, weights / max(weights.min(), weights.mean() / 10), merged)


def fit_floor(rows: FitRows, masked: np.ndarray) -> float:
    """The floor of the map `softmax(log(p + floor) / temperature)` with the lowest NLL."""
    p = np.exp(log_softmax(rows.logits.T, axis=0))
    nll = _softmax_loss(rows._replace(logits=np.where(masked, -np.inf, 0)))

    def loss_and_gradient(logarithms: np.ndarray) -> tuple[float, np.ndarray]:
        temperature, floor = np.exp(logarithms)
        logits = np.log(p + floor) / temperature
        loss, error = nll(logits.copy())
        by_floor = np.vdot(error, floor / (p + floor)) / temperature
        return loss, np.array([-np.vdot(error, logits), by_floor])

    least = np.log(max(p[p > 0].min(), 1e-100))
    start, bounds = np.array([0, least - 1]), [(-7, 7), (least - 25, 0)]
    return float(np.exp(_minimum(loss_and_gradient, start, rows.counts, bounds=bounds)[1]))


def _fit_temperature(rows: FitRows) -> Parameters:
    return {"temperature": np.array(best_temperature(*rows)[0])}


def _temperature(logits: np.ndarray, temperature: np.ndarray) -> np.ndarray:
    if temperature <= 0:
        raise InputError(f"A temperature must be positive, not {temperature}.")
    return logits / temperature


def _fit_vector(rows: FitRows) -> Parameters:
    features, spread = _scaled(_centred(rows.logits), rows.counts)
    columns, nll = np.ascontiguousarray(features.T), _softmax_loss(rows)
    # Merged classes share a scale and a bias, since the labels cannot tell them apart.
    label = MERGED_LABELS if rows.merged else np.arange(len(columns))

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        scale, bias = flat.reshape(2, -1)[:, label]
        loss, error = nll(scale[:, None] * columns + bias[:, None])
        by_scale = np.einsum("cr,cr->c", error, columns) + PENALTY * scale
        gradient = [np.bincount(label, one) for one in (by_scale, error.sum(axis=1))]
        return loss + PENALTY / 2 * scale @ scale, np.concatenate(gradient)

    # They also make the loss non-convex, so their search starts from the model's own order.
    start = np.repeat([float(rows.merged), 0], label.max() + 1)
    scale, bias = _minimum(loss_and_gradient, start, rows.counts).reshape(2, -1)[:, label]
    return {"scale": scale / spread, "bias": bias}


def _vector(logits: np.ndarray, scale: np.ndarray, bias: np.ndarray) -> np.ndarray:
    return scale * _centred(logits) + bias


def _fit_dirichlet(rows: FitRows) -> Parameters:
    classes, log_p, counts = rows.logits.shape[1], _log_probabilities(rows.logits), rows.counts
    mean = np.average(log_p, axis=0, weights=counts)
    features, spread = _scaled(log_p - mean, counts)
    # The log-probabilities of a row rise and fall together. The search is far quicker along axes
    # on which they do not, with the same size on each.
    variances, axes = np.linalg.eigh((features.T * counts) @ features / counts.sum())
    sizes = np.sqrt(variances.clip(0) + PENALTY * classes / counts.sum())
    inputs = np.vstack([(features @ axes / sizes).T, np.ones(len(features))])
    # With two classes the weights are w and -w, and the penalty is on their difference.
    penalty = PENALTY * (2 if classes == 2 else 1) * np.append(1 / sizes**2, 0)
    nll = _softmax_loss(rows)
    # So many weights are uncertain by far more than float32 rounds them, and it is much quicker.
    inputs = inputs.astype(np.float32 if classes > MANY_CLASSES else np.float64)

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(classes, -1)
        loss, error = nll(weights.astype(inputs.dtype) @ inputs)
        gradient = error @ inputs.T + penalty * weights
        return loss + (penalty * weights**2).sum() / 2, gradient.ravel()

    start, tolerance = np.zeros(classes * len(inputs)), max(np.finfo(inputs.dtype).eps, TOLERANCE)
    best = _minimum(loss_and_gradient, start, counts, tolerance).reshape(classes, -1)
    weights = best[:, :-1] / sizes @ axes.T / spread
    return {"weights": weights, "bias": best[:, -1] - weights @ mean}


def _dirichlet(logits: np.ndarray, weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
    return _log_probabilities(logits) @ weights.T + bias


def _fit_platt(rows: FitRows) -> Parameters:
    slopes, biases = np.transpose([_sigmoid(one) for one in _by_class(rows)])
    return {"slope": slopes, "bias": biases}


def _platt(logits: np.ndarray, slope: np.ndarray, bias: np.ndarray) -> np.ndarray:
    return log_expit(slope * log_odds(logits) + bias)


def _fit_isotonic(rows: FitRows) -> Parameters:
    fits = [_steps(one) for one in _by_class(rows)]
    longest = max(fit.shape[1] for fit in fits)
    padded = np.array([np.pad(fit, [(0, 0), (0, longest - fit.shape[1])], "edge") for fit in fits])
    return {"knots": padded[:, 0], "heights": padded[:, 1]}


def _isotonic(logits: np.ndarray, knots: np.ndarray, heights: np.ndarray) -> np.ndarray:
    if (np.diff(knots) < 0).any() or (heights <= 0).any():
        raise InputError("Isotonic knots must be in order, and their heights above 0.")
    curves = zip(log_odds(logits).T, knots, heights, strict=True)
    return np.log([np.interp(*curve) for curve in curves]).T


class Method(NamedTuple):
    fit: Callable[[FitRows], Parameters]
    apply: Callable[..., np.ndarray]
    axes: dict[str, int]  # how many each parameter has; the first runs over the classes
    few_rows: int  # below this, expect the fit to follow noise
    linear_up_to: float = 0  # classes. Only a linear map can be folded into a last layer.
    most_classes: float = np.inf


METHODS = {
    "none": Method(lambda rows: {}, lambda logits: logits, {}, 0, np.inf),
    "temperature": Method(_fit_temperature, _temperature, {"temperature": 0}, 50, np.inf),
    "vector": Method(_fit_vector, _vector, {"scale": 1, "bias": 1}, 200, np.inf),
    "dirichlet": Method(
        _fit_dirichlet, _dirichlet, {"weights": 2, "bias": 1}, 500, 0, MAX_DIRICHLET_CLASSES
    ),
    "platt": Method(_fit_platt, _platt, {"slope": 1, "bias": 1}, 200, linear_up_to=2),
    "isotonic": Method(_fit_isotonic, _isotonic, {"knots": 2, "heights": 2}, 1000),
}


def method_named(name: str) -> Method:
    if not isinstance(name, str) or name not in METHODS:
        raise InputError(f"There is no method {quoted(name)}. Choose from {', '.join(METHODS)}.")
    return METHODS[name]


def can_fold(method: str, classes: int) -> bool:
    return classes <= METHODS[method].linear_up_to


def log_odds(logits: np.ndarray) -> np.ndarray:
    """Each class against the rest, log(p / (1 - p)), exact even where p rounds to 1."""
    log_p = log_softmax(logits.T, axis=0)
    top = log_p.argmax(axis=0), np.arange(len(logits))
    others = log_p.copy()
    others[top] = -np.inf
    log_rest = np.log1p(-np.exp(others))
    log_rest[top] = np.logaddexp.reduce(others, axis=0)
    return (log_p - log_rest).T


class OneClass(NamedTuple):
    """The rows in which a class is neither masked nor the only one left."""

    odds: np.ndarray
    hits: np.ndarray
    counts: np.ndarray

    def targets(self) -> tuple[float, float]:
        """What Platt puts for 0 and 1: the rule of succession on the misses, and on the hits."""
        return 1 / (self.counts[~self.hits].sum() + 2), 1 - 1 / (self.counts[self.hits].sum() + 2)


def _by_class(rows: FitRows) -> Iterator[OneClass]:
    for column, odds in enumerate(if_slow("Fitting", log_odds(rows.logits).T, "class")):
        if not (kept := np.isfinite(odds)).any():
            raise InputError(f"Column {column} is masked or alone in every row. Use a vector.")
        yield OneClass(odds[kept], rows.labels[kept] == column, rows.counts[kept])


def _sigmoid(one: OneClass) -> tuple[float, float]:
    """The slope and bias of a logistic regression on Platt's targets."""
    mean, (low, high) = np.average(one.odds, weights=one.counts), one.targets()
    scaled, spread = _scaled((one.odds - mean)[:, None], one.counts)
    odds, target = scaled[:, 0], np.where(one.hits, high, low)

    def loss_and_gradient(line: np.ndarray) -> tuple[float, np.ndarray]:
        new = line[0] * odds + line[1]
        error = one.counts * (expit(new) - target)
        loss = one.counts @ ((1 - target) * new - log_expit(new))
        return loss, np.array([error @ odds, error.sum()])

    slope, bias = _minimum(loss_and_gradient, np.zeros(2), one.counts)
    return slope / spread, bias - slope / spread * mean


def _steps(one: OneClass) -> np.ndarray:
    """The knots and heights of the best rising curve."""
    # Odds that differ only by rounding are one knot, or a shift of the logits could part them.
    knots, knot = np.unique(one.odds.round(9), return_inverse=True)
    mass = np.bincount(knot, one.counts)
    fit = isotonic_regression(np.bincount(knot, one.counts * one.hits) / mass, weights=mass)
    ends = np.union1d(fit.blocks[:-1], fit.blocks[1:] - 1)
    # A step at 0 would make one surprise an infinite NLL.
    return np.array([knots[ends], fit.x[ends].clip(*one.targets())])


def _centred(logits: np.ndarray) -> np.ndarray:
    real = np.isfinite(logits)
    return np.where(real, logits - logits.mean(axis=1, keepdims=True, where=real), 0)


def _log_probabilities(logits: np.ndarray) -> np.ndarray:
    """A masked class counts as its row's least likely one."""
    log_p = log_softmax(logits)
    return np.maximum(log_p, log_p.min(axis=1, keepdims=True, where=log_p > -np.inf, initial=0))


def _scaled(features: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, float]:
    """Features of size 1, so that the penalty and the tolerance suit logits of any size."""
    spread = float(np.sqrt(counts @ np.mean(features**2, axis=1) / counts.sum()))
    spread = spread if spread > 1e-9 else 1.0  # tied scores differ only by rounding
    return features / spread, spread


def _softmax_loss(rows: FitRows) -> Callable[[np.ndarray], tuple[float, np.ndarray]]:
    """From new logits `[classes, rows]`, which it overwrites, to the NLL and its gradient."""
    masked, counts = np.nonzero(np.isneginf(rows.logits.T)), rows.counts
    gold, is_label = (rows.labels, np.arange(len(counts))), MERGED_LABELS[:, None] == rows.labels

    def of_merged_labels(new: np.ndarray) -> tuple[float, np.ndarray]:
        new[masked] = -np.inf
        log_p = log_softmax(new, axis=0)
        within_label = np.where(is_label, log_p, -np.inf)
        of_labels = np.logaddexp.reduce(within_label, axis=0)
        return -counts @ of_labels, counts * (np.exp(log_p) - np.exp(within_label - of_labels))

    def loss_and_gradient(new: np.ndarray) -> tuple[float, np.ndarray]:
        new[masked] = -np.inf
        new -= new.max(axis=0)
        of_labels, total = new[gold], np.exp(new, out=new).sum(axis=0)
        new *= (counts / total).astype(new.dtype)
        new[gold] -= counts
        return counts @ (np.log(total) - of_labels), new

    return of_merged_labels if rows.merged else loss_and_gradient


def _minimum(
    total: Callable[[np.ndarray], tuple[float, np.ndarray]],
    start: np.ndarray,
    counts: np.ndarray,
    tolerance: float = TOLERANCE,
    bounds: Sequence[tuple[float, float]] | None = None,
) -> np.ndarray:
    rows, bar = counts.sum(), progress_bar("Fitting", 0, "step", delay=3)

    def mean(point: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = total(point)
        bar.update()
        return loss / rows, gradient / rows

    limits = {"ftol": tolerance, "gtol": 1e-7, "maxiter": 2000}
    # NumPy and SciPy each bring their own BLAS, whose idle threads spin against the other's work.
    with bar, threadpool_limits(1, "blas"):
        return minimize(mean, start, jac=True, method="L-BFGS-B", bounds=bounds, options=limits).x
