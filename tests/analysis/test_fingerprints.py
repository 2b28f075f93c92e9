"""No guarantee is given on a calibrator's own rows, and other rows are never taken for them."""

import base64
import hashlib
import json

import numpy as np
import pytest

import pbcl
from tests.helpers import random_predictions

OWN = "was fitted on {:,} of these"


def rounded(seed, rows=2000, classes=2, decimals=1, **known):
    true = random_predictions(seed, rows, classes, sharpness=1.5)
    scores = true.probabilities.round(decimals)
    scores /= scores.sum(axis=1, keepdims=True)
    return pbcl.Predictions.from_probabilities(scores, true.labels, range(classes), **known)


@pytest.mark.parametrize("fit", [pbcl.fit_threshold, pbcl.fit_conformal])
@pytest.mark.parametrize("method", ["vector", "dirichlet", "platt", "isotonic"])
def test_rows_are_known_by_scores_that_no_other_row_has(method, fit, tmp_path):
    rows = random_predictions(0, 4000, sharpness=2)
    pbcl.fit_calibrator(rows[:2000], method).save(tmp_path / "saved.json")
    calibrator = pbcl.load_calibrator(tmp_path / "saved.json")
    for other in calibrator(rows[2000:]), calibrator(rows)[2000:]:
        assert fit(other, 0.2)["rows"] == 2000
    for seen, count in (rows[1999::-1], 2000), (rows[:500], 500), (rows[1000:], 1000):
        with pytest.raises(ValueError, match=OWN.format(count)):
            fit(seen, 0.2, calibrator=calibrator)


@pytest.mark.parametrize("column", ["ids", "texts", "hypotheses"])
def test_rows_with_rounded_scores_are_known_by_their_ids_or_texts(column, tmp_path):
    rows = rounded(0, 4000, **{column: [f"row {number}" for number in range(4000)]})
    calibrator = pbcl.fit_calibrator(rows[:2000], "isotonic")
    assert pbcl.fit_threshold(rows[2000:], 0.2, calibrator=calibrator)["coverage"] > 0.5
    pbcl.save_predictions(rows[1500:], tmp_path / "mixed.csv")
    pbcl.apply_calibrator(calibrator, tmp_path / "mixed.csv", tmp_path / "applied.csv")
    pbcl.save_predictions(calibrator(rows[1500:]), tmp_path / "saved.parquet")
    for name in "applied.csv", "saved.parquet":
        with pytest.raises(ValueError, match=OWN.format(500)):
            pbcl.fit_threshold(pbcl.load_predictions(tmp_path / name), 0.2)


def test_rows_that_were_predicted_again_are_known_by_their_texts():
    rows = random_predictions(0, 2000).replace(texts=range(2000))
    again = rows.with_logits(rows.logits + np.random.default_rng(0).normal(0, 1e-5, (2000, 3)))
    with pytest.raises(ValueError, match="was fitted on 1,9"):
        pbcl.fit_threshold(again, 0.2, calibrator=pbcl.fit_calibrator(rows, "vector"))


@pytest.mark.parametrize("decimals", [1, 2, 3])
def test_two_stratified_halves_are_no_leak(decimals):
    rows = rounded(0, 4000, decimals=decimals)
    order = np.lexsort([rows.labels, rows.probabilities[:, 0]])
    calibrator = pbcl.fit_calibrator(rows[order[::2]], "isotonic")
    assert calibrator(rows[order[1::2]]).extra is None


@pytest.mark.parametrize(
    ("rows", "classes", "decimals"), [(300, 2, 3), (1000, 2, 1), (2000, 3, 2), (1000, 10, 2)]
)
def test_new_rows_with_the_same_row_numbers_and_some_same_scores_are_not_marked(
    rows, classes, decimals
):
    calibrator = pbcl.fit_calibrator(rounded(0, rows, classes, decimals, ids=range(rows)), "vector")
    for seed in range(1, 30):
        new = rounded(seed, 60 * seed, classes, decimals, ids=range(60 * seed))
        assert calibrator(new).extra is None


def test_repeated_scores_in_a_file_of_the_first_format_identify_no_row():
    rows = rounded(0, decimals=2)
    keys = np.log(rows.probabilities.clip(1e-9)).sum(axis=1).astype("<f4")
    stored = pbcl.fit_calibrator(rows, "vector").to_dict() | {"format": 1}
    stored["row_keys"] = base64.b64encode(np.sort(keys).tobytes()).decode()
    assert pbcl.Calibrator.from_dict(stored)(rounded(1, decimals=2)).extra is None


def test_a_file_with_only_a_digest_still_knows_its_rows_and_takes_a_declared_mask(tmp_path):
    rows = random_predictions(0, 2000)
    digest = hashlib.sha256(np.sort(rows.confidence).astype(np.float16).tobytes()).hexdigest()
    stored = {"format": 1, "method": "vector", "classes": ["0", "1", "2"], "mask_gap": 80.0}
    stored |= {"parameters": {"scale": [1, 1, 1], "bias": [0, 0, 0]}, "fitted_on": digest[:16]}
    (file := tmp_path / "saved.json").write_text(json.dumps(stored))
    calibrator = pbcl.load_calibrator(file)
    with pytest.raises(ValueError, match=OWN.format(2000)):
        pbcl.fit_threshold(calibrator(rows), 0.3)
    assert calibrator(random_predictions(1, 2000)).extra is None
    assert calibrator.transform([[1, 0, -9999]], mask=-9999)[0, 2] == -np.inf
