"""Other tools' files. Each holds the same four rows: accuracy 0.75 and ECE 0.25."""

import numpy as np
import pandas as pd
import pytest

import pbcl
from pbcl.data.writing import write_table

SECOND, LABELS = np.array([0.25, 0.25, 0.95, 0.45]), np.array([0, 1, 1, 0])
BOTH, WORDS = np.column_stack([1 - SECOND, SECOND]), np.array(["stay", "leave"])
ORDER = np.argsort(-BOTH, axis=1)
RAGGED = [[*row, -50.0][: 2 + n % 2] for n, row in enumerate(np.log(BOTH).tolist())]
FILES = {
    "zero-shot": {
        "labels": WORDS[ORDER].tolist(),
        "scores": np.take_along_axis(BOTH, ORDER, axis=1).tolist(),
        "gold": WORDS[LABELS],
    },
    "harness": {
        "target": LABELS.astype(str),
        "filtered_resps": [[[str(one - 9), "False"] for one in row] for row in RAGGED],
        "acc": [1.0, 0.0, 1.0, 1.0],
    },
    "ragged": {"label": LABELS, "logits": RAGGED},
    "tidymodels": {
        "truth": WORDS[LABELS],
        ".pred_class": WORDS[ORDER[:, 0]],
        ".pred_stay": 1 - SECOND,
        ".pred_leave": SECOND,
    },
    "everyday name": {"y_true": LABELS, "p": SECOND},
    "two codes of R": {"label": LABELS + 1, "prob_1": 1 - SECOND},
    "R's missing label": {"label": [*WORDS[LABELS], "NA"], "prob_leave": [*SECOND, 0.5]},
    "weights": {
        "label": [*LABELS, 0, 1],
        "prob_1": [*SECOND, 0.25, 0.99],
        "sample_weight": [1, 2, 2, 2, 1, 0],
    },
}


def saved(folder, columns, ending=".csv"):
    write_table(pd.DataFrame(columns), folder / f"p{ending}")
    return folder / f"p{ending}"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("ending", [".csv", ".jsonl", ".parquet"])
@pytest.mark.parametrize("layout", FILES)
def test_each_layout_is_read_and_rescaled(tmp_path, layout, ending):
    file = saved(tmp_path, FILES[layout], ending)
    scores = pbcl.score(pbcl.load_predictions(file))
    assert [scores["accuracy"], scores["ece"]] == pytest.approx([0.75, 0.25])
    pbcl.apply_temperature(0.5, file, tmp_path / f"out{ending}")
    assert pbcl.load_predictions(tmp_path / f"out{ending}").confidence[0] == pytest.approx(0.9)


def test_lists_as_pandas_writes_them(tmp_path):
    pd.DataFrame(FILES["zero-shot"]).to_csv(tmp_path / "p.csv")
    assert pbcl.load_predictions(tmp_path / "p.csv").correct.tolist() == [True, False, True, True]


def test_codes_from_one(tmp_path):
    columns = {f"logit_{name}": row for name, row in zip("nes", 3 * np.eye(3), strict=True)}
    assert pbcl.load_predictions(saved(tmp_path, columns | {"label": [1, 2, 3]})).correct.all()
    some = saved(tmp_path, columns | {"label": [3, 2, 2]})
    with pytest.raises(ValueError, match="line 2: the label '3' is not one of"):
        pbcl.load_predictions(some)
    two = saved(tmp_path, FILES["two codes of R"])
    assert pbcl.load_predictions(two, classes=["1", "2"]).correct.mean() == 0.75


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (FILES["harness"] | {"acc": 1.0}, "line 2: acc does not follow"),
        ({"target": ["42"], "filtered_resps": [["42"]]}, "not a multiple choice"),
        (FILES["zero-shot"] | {"labels": [["a", "b"]] * 3 + [["a", "c"]]}, "line 4: its candidate"),
        ({"label": ["well", "well", "sick", "typo"], "prob_sick": 0.2}, "line 4: the label 'typo'"),
        ({"label": ["a", "b", "1"], "logit_a": [2, 0, 0], "logit_b": -1}, "line 3: the label '1'"),
        ({"label": [0, 1] * 10, "probs": [[0.7, 0.3], [0.8, 0.2]] * 10}, "sorted.*zero-shot"),
        ({"label": [0, 1] * 10, "probability": [0.8, 0.7] * 10}, "wins every row"),
        (FILES["harness"] | {"target": "it"}, "such a task is not read"),
        ({"gold": ["A", "B"], "choices": [[], []]}, "Other layouts"),
    ],
)
def test_faults_are_named(tmp_path, columns, message):
    with pytest.raises(ValueError, match=message):
        pbcl.load_predictions(saved(tmp_path, columns, ".jsonl"))


def test_an_empty_file_gets_one_message(tmp_path, caplog):
    (tmp_path / "p.csv").touch()
    with pytest.raises(ValueError, match="the file is empty"):
        pbcl.load_predictions(tmp_path / "p.csv")
    assert not caplog.records
