import numpy as np
import pytest

from pbcl.analysis import confidence
from tests.helpers import marked


def test_confidence_ranges():
    predictions = marked("0.995-", "0.99-", "0.96+", "0.8-", "0.5+")
    assert confidence.confidence_ranges(predictions)["rows"].tolist() == [1, 2, 0, 0, 2]
    extreme = confidence.extreme_confidence(predictions)
    assert (extreme["errors_above_99"], extreme["errors_above_95"]) == pytest.approx((1 / 3, 2 / 3))


def test_risk_and_coverage():
    curve = confidence.risk_coverage(marked("0.95+", "0.9-", "0.7+", "0.5-")).set_index("threshold")
    assert curve.loc[[0, 0.7, 0.9]].to_numpy() == pytest.approx(
        np.array([[1, 0.5], [0.75, 1 / 3], [0.5, 0.5]])
    )
    assert np.isnan(curve.loc[0.99, "risk"])


def test_finer_bins_show_gaps_that_cancel_in_a_wide_one():
    table = confidence.ece_by_bins(marked("0.85+", "0.95-")).set_index(["binning", "bins"])
    assert table.loc["equal width", "ece"][[5, 10]].tolist() == pytest.approx([0.4, 0.55])
