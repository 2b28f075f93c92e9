import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pbcl
from pbcl.classes import CLASSES


@pytest.mark.skipif("PBCL_REFERENCE" not in os.environ, reason="PBCL_REFERENCE is not set")
def test_equals_an_independent_implementation(real_data):
    folder = Path(os.environ["PBCL_REFERENCE"])
    logits = np.load(folder / "logits.npz")
    labels = {name: pbcl.load_pairs(name)["label"] for name in ("snli-validation", "snli-test")}
    expected = pd.read_csv(folder / "expected.csv", index_col="key")
    assert len(expected) == len(logits) > 0
    for key, row in expected.iterrows():
        predictions = pbcl.Predictions(logits[key], labels[key.split("/")[-1]], CLASSES)
        ours = pbcl.score(predictions)
        assert pbcl.fit_temperature(predictions) == pytest.approx(row.pop("temperature"), abs=1e-5)
        assert [ours[name] for name in row.index] == pytest.approx(row.tolist(), abs=2e-6)
