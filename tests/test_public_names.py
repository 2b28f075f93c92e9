import numpy as np
import pytest

import pbcl
from pbcl import Predictions
from pbcl.errors import InputError
from tests.helpers import random_predictions

TAKE_PREDICTIONS = {
    **{name: getattr(pbcl, name) for name in pbcl.__all__ if name.startswith("fit_")},
    **{name: getattr(pbcl, name) for name in ("score", "score_intervals", "score_classes")},
    "reliability": pbcl.reliability,
    "compare_calibrators": lambda rows: pbcl.compare_calibrators(rows, []),
    "compare": lambda rows: pbcl.compare(rows, rows),
    "score_slices": lambda rows: pbcl.score_slices(rows, [0] * 2000),
    "calibrator": lambda rows: pbcl.fit_calibrator(random_predictions(0))(rows).logits,
    "save_predictions": lambda rows: pbcl.save_predictions(rows, "p.csv"),
}


@pytest.mark.parametrize("name", TAKE_PREDICTIONS)
def test_a_trainers_output_serves_and_anything_else_is_shown_the_call(name, tmp_path, monkeypatch):
    from transformers.trainer_utils import PredictionOutput

    monkeypatch.chdir(tmp_path)
    work, rows = TAKE_PREDICTIONS[name], random_predictions(0, 2000, sharpness=1.5)
    output = PredictionOutput(rows.logits, rows.labels, {})
    rows = rows.replace(source="Trainer")
    assert repr(work(output)) == repr(work(rows))
    assert np.array_equal(Predictions(output).labels, rows.labels)
    for wrong in (rows.logits, "p.csv", rows.to_frame()):
        with pytest.raises(InputError, match=r"pbcl.Predictions\(logits, labels\)"):
            work(wrong)
