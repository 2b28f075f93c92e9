"""An ambiguous file is refused with blank forms, and its declaration gives the right result."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import pbcl
from pbcl.classes import CLASSES
from pbcl.data.writing import write_table
from tests.helpers import random_predictions

ROWS = 300
_rng = np.random.default_rng(0)
Z = (3 * _rng.standard_normal((ROWS, 3))).round(4)
Y = (Z + _rng.gumbel(size=Z.shape)).argmax(axis=1)
P, NAMES = softmax(Z, axis=1), np.array(["low", "mid", "top"])
SECOND = softmax(Z[:, :2], axis=1)[:, 1]
BINARY = (_rng.random(ROWS) < SECOND).astype(int)
LOGITS = {f"logit_{name}": Z[:, n] for n, name in enumerate(NAMES)}
NLI = {f"logit_{name}": Z[:, n] for n, name in enumerate(CLASSES)}
WEIGHT, IS_RIGHT = 1 + 9 * (Z.argmax(axis=1) != Y), Z.argmax(axis=1) == Y
MASKED = np.where((np.arange(3) == 2) & (Y < 2)[:, None] & (Z < 0), -9999, Z)


def measures(probabilities, labels, weights=None):
    """Accuracy and NLL, without the package."""
    right = np.average(probabilities.argmax(axis=1) == labels, weights=weights)
    own = probabilities[np.arange(len(labels)), labels]
    return right, -np.average(np.log(own), weights=weights)


def both(second):
    return np.column_stack([1 - second, second])


THREE, TWO = measures(P, Y), measures(both(SECOND), BINARY)
TWO_WAY = measures(both(1 - P[:, 0]), (Y > 0).astype(int))
OWN = IS_RIGHT.mean(), measures(both(P.max(axis=1)), IS_RIGHT.astype(int))[1]
ANSWERS = (SECOND > 0.5).astype(int)
TURNED, BACKWARDS = (Y + 1) % 3, dict(zip(list(NLI)[::-1], Z.T, strict=True))
NOT_ENTAILED = np.where(Y, "not_entailment", "entailment")
RARE = SECOND / 5
IS_RARE = (_rng.random(ROWS) < RARE).astype(int)
SUPPORTED = "--labels 1=entailment 0=not_entailment"
# Each has its columns, what the refusal says, its declaration, and the right result.
AMBIGUOUS = {
    "signs": ({"label": 2 * BINARY - 1, "prob": SECOND}, "-1 may be", "--classes -1 1", TWO),
    "three signs": ({"label": Y - 1} | LOGITS, "-1 may be", "--classes low mid top", THREE),
    "probabilities": ({"label": Y, "logits": P.tolist()}, "kind", "--kind probabilities", THREE),
    "one probability": ({"label": BINARY, "logit_x": SECOND}, "kind", "--kind probabilities", TWO),
    "turned, named": ({"label": TURNED} | LOGITS, "order", "--labels 0=top 1=low 2=mid", THREE),
    "turned, in a list": (
        {"label": TURNED, "logits": Z.tolist()},
        "order",
        "--classes 1 2 0",
        THREE,
    ),
    "turned, NLI": (
        {"label": np.array(CLASSES)[TURNED], "logits": Z.tolist()},
        "order",
        "--classes neutral contradiction entailment",
        THREE,
    ),
    "turned, two-way": (
        {"label": NOT_ENTAILED, "logits": Z[:, ::-1].tolist()},
        "order",
        "--classes contradiction neutral entailment",
        TWO_WAY,
    ),
    "swapped, one score": (
        {"label": 1 - BINARY, "prob_spam": SECOND},
        "order",
        "--classes spam not_spam",
        TWO,
    ),
    "swapped, a rare class": (
        {"label": IS_RARE, "prob": 1 - RARE},
        "order",
        "--classes 1 0",
        measures(both(RARE), IS_RARE),
    ),
    "codes 1 and 2": ({"label": BINARY + 1, "p": SECOND}, "label '2'", "--classes 1 2", TWO),
    "unnamed classes": (
        {"label": NAMES[Y], "logits": Z.tolist()},
        "option's number",
        "--classes low mid top",
        THREE,
    ),
    "NLI backwards": (
        {"label": 2 - Y} | BACKWARDS,
        "which class",
        "--classes entailment neutral contradiction",
        THREE,
    ),
    "right answers": (
        {"correct": NAMES[Y], "pred": NAMES[Z.argmax(axis=1)], "conf": P.max(1)},
        "right answers",
        "--columns label=correct",
        OWN,
    ),
    "weight": (
        {"label": Y, "Weight": WEIGHT} | LOGITS,
        "counts",
        "--columns weight=Weight",
        measures(P, Y, WEIGHT),
    ),
    "no class": (
        {"label": NAMES[Y], "logit_max": Z.max(axis=1)} | LOGITS,
        "logit_max",
        f"--columns scores={','.join(LOGITS)}",
        THREE,
    ),
    "mask": (
        {"label": Y, "logits": MASKED.tolist()},
        "far below",
        "--mask -9999",
        measures(softmax(MASKED, axis=1), Y),
    ),
    "two-way numbers": ({"label": (Y == 0) * 1} | NLI, "two values", SUPPORTED, TWO_WAY),
    "SciTail": (
        {"label": np.where(Y, "neutral", "entails")} | NLI,
        "SciTail",
        "--labels neutral=not_entailment",
        TWO_WAY,
    ),
    "two labels": (
        {"label": Z.argmax(axis=1), "gold_label": Y} | LOGITS,
        "disagree",
        "--columns label=gold_label",
        THREE,
    ),
    "own answer": (
        {"label": IS_RIGHT * 1, "prob_correct": P.max(axis=1)},
        "a confidence",
        "--columns confidence=prob_correct correct=label",
        OWN,
    ),
    "own answer of two": (
        {"label": BINARY, "pred": ANSWERS, "p": both(SECOND).max(axis=1)},
        "a confidence",
        "--columns confidence=p",
        TWO,
    ),
    "a pipeline's top": (
        {"label": NAMES[Z.argmax(axis=1)], "score": P.max(axis=1), "gold": NAMES[Y]},
        "score (",
        "--columns confidence=score prediction=label",
        OWN,
    ),
    "scikit-learn's names": (
        {"y_true": BINARY, "y_pred": ANSWERS, "y_score": SECOND},
        "y_score (",
        "--columns scores=y_score --kind probabilities",
        TWO,
    ),
    "two models": (
        {"actual": BINARY, "forest": SECOND, "linear": RARE},
        "forest (",
        "--columns label=actual scores=forest --kind probabilities",
        TWO,
    ),
    "a class's name": (
        {"Entailment": SECOND, "Faithful": BINARY},
        "entailment (",
        "--columns label=Faithful scores=Entailment --kind probabilities",
        TWO,
    ),
    "soft": ({"label": [*BINARY, 0.5], "prob": [*SECOND, 0.6]}, "'0.5'", "--labels 0.5=", TWO),
    "another number": (
        {"label": NAMES[Y], "seconds": RARE} | dict(zip(NAMES, Z.T, strict=True)),
        "seconds (",
        "--columns scores=low,mid,top",
        THREE,
    ),
}


def saved(folder, columns, ending=".csv"):
    write_table(pd.DataFrame(columns), folder / f"p{ending}")
    return folder / f"p{ending}"


def scored(command, *arguments):
    status, out, err = command("score", *arguments, "--json")
    assert (status, err.count("\n"), err.startswith("pbcl: Read ")) == (0, 1, True), err
    return json.loads(out)["accuracy"], json.loads(out)["nll"]


@pytest.mark.parametrize("case", AMBIGUOUS)
def test_it_is_refused_until_it_is_declared(command, tmp_path, case):
    columns, cause, declaration, right = AMBIGUOUS[case]
    status, out, err = command("score", file := saved(tmp_path, columns))
    assert (status, out) == (1, "") and cause in err and "`" not in err
    if not declaration.startswith(("--kind", "--mask")):  # of which it shows both meanings
        assert declaration not in err
    assert scored(command, file, *shlex.split(declaration)) == pytest.approx(right)


def test_a_refusal_lists_the_columns_and_blank_forms(command, tmp_path):
    file = saved(tmp_path, {"y_true": [1], "y_pred": [1], "y_score": [0.83]})
    lines = [" ".join(line.split()) for line in command("score", file)[2].splitlines()]
    assert lines[1] == "Its columns: y_true (1), y_pred (1), y_score (0.83)."
    assert "The score of the label 1: --columns scores=NAME --kind KIND" in lines
    assert not any("y_" in line for line in lines[2:])


def test_scores_of_a_texts_windows_are_no_classes(command, tmp_path):
    windows = [row[: 2 + n % 2] for n, row in enumerate((P / 2).tolist())]
    file = saved(tmp_path, {"label": BINARY, "by_window": windows}, ".jsonl")
    assert "one score a class" in command("score", file)[2]
    flags = ["--columns", "scores=by_window"]
    assert "either kind" in command("score", file, *flags)[2]
    assert "one a class" in command("score", file, *flags, "--kind", "probabilities")[2]


@pytest.mark.parametrize(
    ("scores", "labels", "classes", "declaration", "right"),
    [
        (Z[:, :2], 2 * BINARY - 1, None, {"classes": [-1, 1]}, TWO),
        (Z, Y - 1, None, {"classes": [-1, 0, 1]}, THREE),
        (P, Y, None, {"kind": "probabilities"}, THREE),
        (SECOND, BINARY, None, {"kind": "probabilities"}, TWO),
        (Z, TURNED, None, {"classes": [1, 2, 0]}, THREE),
        (MASKED, Y, None, {"mask": -9999}, measures(softmax(MASKED, axis=1), Y)),
    ],
)
def test_the_same_in_python(scores, labels, classes, declaration, right):
    with pytest.raises(ValueError, match=f"`{next(iter(declaration))}="):
        pbcl.Predictions(scores, labels, classes)
    found = pbcl.score(pbcl.Predictions(scores, labels, **{"classes": classes} | declaration))
    assert (found["accuracy"], found["nll"]) == pytest.approx(right)


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (Y, NAMES),
        (Y + 1, None),
        (Y - 1, NAMES),
        (Y * 1.0, None),
        (np.char.upper(NAMES[Y]), NAMES),
        (np.array(["e", "N", "contradicts"])[Y], CLASSES),
        (np.where(np.arange(ROWS) % 7, NAMES[Y], "NA"), NAMES),
    ],
)
def test_arrays_and_files_match_labels_alike(tmp_path, labels, classes):
    file = saved(tmp_path, {"label": labels, "logits": Z.tolist()})
    for rows in (
        pbcl.Predictions(Z, labels, classes),
        pbcl.load_predictions(file, classes=classes),
    ):
        assert rows.labels.tolist() == Y[labels.astype(str) != "NA"].tolist()


@pytest.mark.parametrize("classes", [CLASSES, NAMES, "012", ["low", "mid", "max"]])
@pytest.mark.parametrize("labels", [Y % 2, TURNED, 0 * Y])
def test_whatever_pbcl_wrote_is_believed(tmp_path, classes, labels):
    names = np.array(list(classes))[labels]
    rows = pbcl.Predictions(Z - [0, 0, 3], names, classes, premises=Y, hypotheses=Y)
    pbcl.save_predictions(rows, tmp_path / "p.csv")
    assert pbcl.score(pbcl.load_predictions(tmp_path / "p.csv")) == pbcl.score(rows)
    if classes is CLASSES:
        assert pbcl.load_pairs(tmp_path / "p.csv")["label"].tolist() == names.tolist()


@pytest.mark.parametrize("ending", [".csv", ".jsonl", ".parquet", ".xlsx"])
def test_zeros_and_masks_come_back_apart(tmp_path, ending):
    rows = pbcl.Predictions.from_probabilities([[0, 1, -9], [0.2, 0.3, 0.5]], [0, 2], mask=-9)
    pbcl.save_predictions(rows, tmp_path / f"p{ending}")
    back = pbcl.load_predictions(tmp_path / f"p{ending}")
    np.testing.assert_allclose(back.logits, rows.logits)
    assert back.masked.tolist() == [[False, False, True], [False] * 3]


def test_two_way_numbers_and_sorted_rows_are_refused_in_python():
    with pytest.raises(ValueError, match="two values.*not_entailment"):
        pbcl.Predictions(Z, (Y > 0) * 1, CLASSES)
    with pytest.raises(ValueError, match="sorted"):
        pbcl.Predictions(-np.sort(-Z), Y)


def harness(targets, endings):
    requests = [
        {f"gen_args_{n}": {"arg_0": "Q", "arg_1": f" {e}"} for n, e in enumerate(row)}
        for row in endings
    ]
    scores = [[[str(one - 20), "False"] for one in row] for row in Z[:, : len(endings[0])]]
    return {
        "target": targets,
        "arguments": requests,
        "filtered_resps": scores,
        "acc": IS_RIGHT * 1.0,
    }


OPTIONS = (np.arange(3) + np.arange(ROWS)[:, None]) % 3  # numbers, in another order in each row
PLAIN = {
    "confidence": ({"correct": IS_RIGHT, "confidence": P.max(axis=1)}, OWN),
    "answers": (
        {"y_true": Y + 7, "y_pred": Z.argmax(axis=1) + 7, "confidence": P.max(axis=1)},
        OWN,
    ),
    "that of no": ({"label": np.array(["no", "yes"])[BINARY], "prob_no": 1 - SECOND}, TWO),
    "that of false": ({"label": BINARY, "prob_false": 1 - SECOND}, TWO),
    "numpy's arrays": ({"label": Y, "logits": list(map(str, Z))}, THREE),
    "Spark": ({"label": BINARY * 1.0, "probability": both(SECOND).tolist()}, TWO),
    "savetxt": ({"label": [f"{label:.18e}" for label in Y]} | LOGITS, THREE),
    "failed calls": ({"label": [None, *BINARY], "prob": [None, *SECOND]}, TWO),
    "names and numbers": ({"label": NAMES[Y], "label_ids": Y} | LOGITS, THREE),
    "not entailed": ({"label": np.where(Y, "not_entailment", "entailment")} | NLI, TWO_WAY),
    "text targets": (harness(NAMES[Y], [NAMES] * ROWS), THREE),
    "options that are numbers": (harness(OPTIONS[np.arange(ROWS), Y], OPTIONS), THREE),
    "a shared ending": (harness("it", [["it"] * 2] * ROWS) | {"acc": (ANSWERS == BINARY) * 1}, TWO),
}


@pytest.mark.parametrize("case", PLAIN)
def test_a_plain_file_needs_no_flag_and_nor_does_its_copy(command, tmp_path, case):
    columns, right = PLAIN[case]
    assert scored(command, file := saved(tmp_path, columns)) == pytest.approx(right)
    pbcl.apply_temperature(1, file, tmp_path / "copy.jsonl")
    assert scored(command, tmp_path / "copy.jsonl") == pytest.approx(right)


@pytest.mark.parametrize("classes", [2, 3, 10])
def test_weak_and_one_sided_models_are_never_refused(classes):
    rng = np.random.default_rng(classes)
    for rows in [20, 45, 200] * 10:
        labels = rng.permutation(np.arange(rows) % classes)
        untrained = rng.normal(0, 0.1, classes) + rng.normal(0, 0.01, (rows, classes))
        weak = rng.standard_normal((rows, classes)) + 0.3 * np.eye(classes)[labels]
        for logits in (untrained, weak):
            assert len(pbcl.Predictions(logits, labels)) == rows
            frame = pd.DataFrame({"label": labels, "logits": logits.tolist()})
            assert len(pbcl.load_predictions(frame)) == rows
    assert len(random_predictions(0, 50, 100 * classes)) == 50
    usual = rng.uniform(0.9, 1, 500)
    assert len(pbcl.Predictions.from_probabilities(usual, rng.random(500) < usual)) == 500


def test_the_line_that_says_what_was_read(command, tmp_path):
    file = saved(tmp_path, {"y": Y, "w": WEIGHT, "user": np.arange(ROWS) // 2} | LOGITS)
    flags = ["--columns", "label=y", "--columns", "weight=w", "--group", "User"]
    assert command("score", file, *flags, "--json")[2].partition("p.csv: ")[2] == (
        "labels in y; logits in logit_low, logit_mid, logit_top; "
        "classes 'low (0), mid (1), top (2)'; weights in w; groups by user.\n"
    )


@pytest.mark.parametrize("ending", [".csv", ".jsonl", ".parquet", ".xlsx"])
def test_all_that_is_saved_comes_back(tmp_path, ending):
    own = pd.DataFrame(
        {"System": ["=a", "007"], "n": [1, 2], "x": [0.5, 2.0], "cut": [True, False]}
    )
    known = {"groups": "gh", "ids": ["01", "b"], "weights": [1, 2.5], "texts": "st"}
    known["extra"] = own.assign(weight=3, prob_old=0.5, target=["u", "u"])
    three = [[1, -np.inf, 0], [0, 2, 1]]
    for rows in (
        pbcl.Predictions(three, ["entailment", "not_entailment"], CLASSES, **known),
        pbcl.Predictions.from_confidence([0.2, 0.9], [True, False], **known),
    ):
        pbcl.save_predictions(rows, tmp_path / f"p{ending}")
        back = pbcl.load_predictions(tmp_path / f"p{ending}")
        for name in [
            "classes",
            "labels",
            "groups",
            "ids",
            "weights",
            "texts",
            "three_way",
            "confidence_only",
        ]:
            assert np.array_equal(getattr(back, name), getattr(rows, name)), name
        np.testing.assert_allclose(back.logits, rows.logits)
        assert back.extra[list(own)].to_dict("list") == own.to_dict("list")
        assert [back[1:].column(name)[0] for name in ("system", "target")] == ["007", "u"]


def test_a_copy_has_no_stale_result_and_loses_no_cell(tmp_path):
    rows = pbcl.Predictions(Z, Y, NAMES)
    shifted = rows.with_logits(Z + [2, 0, 0], "")
    file, out = saved(tmp_path, rows.to_frame()), tmp_path / "out.csv"
    pbcl.apply_calibrator(lambda old: old.with_logits(old.logits + [2, 0, 0], ""), file, out)
    originals = rows.to_frame()[["confidence", "prediction", "correct"]].add_prefix("original_")
    pd.testing.assert_frame_equal(
        pd.read_csv(out), shifted.to_frame().join(originals), check_dtype=False
    )

    own = {"confidence": Y + 1, "prediction": Z.argmax(axis=1), "correct": IS_RIGHT * 1}
    file = saved(tmp_path, own | LOGITS, ".parquet")
    pbcl.apply_calibrator(lambda old: shifted, file, out, columns={"confidence": None})
    copy = pd.read_csv(out)
    assert (copy["confidence"] == Y + 1).all() and (copy["prediction"] == shifted.predicted).all()
    assert copy["correct"].isna().all()  # there are no labels


def test_predictions_that_count_from_1_do_so_in_a_copy(tmp_path):
    file = saved(tmp_path, {"label": Y + 1, "prediction": Z.argmax(axis=1) + 1} | LOGITS)
    pbcl.apply_calibrator(lambda old: old.with_logits(Z + [2, 0, 0]), file, tmp_path / "out.csv")
    expected = (Z + [2, 0, 0]).argmax(axis=1) + 1
    assert pd.read_csv(tmp_path / "out.csv")["prediction"].tolist() == expected.tolist()


@pytest.mark.parametrize("text", ["1,200", "1.200"])
def test_a_weight_that_may_be_in_thousands(tmp_path, text):
    (tmp_path / "p.csv").write_text(f"label;prob;sample_weight\n0;0,3;4\n1;0,8;{text}")
    with pytest.raises(ValueError, match="line 3: sample_weight .* thousands"):
        pbcl.load_predictions(tmp_path / "p.csv")


@pytest.mark.parametrize("end", ["\n", "\t\n"])
def test_rs_row_names(tmp_path, end):
    lines = ['"label"\t"prob_b"', '"1"\t"a"\t0.25', '"2"\t"b"\t0.5', ""]
    (tmp_path / "p.tsv").write_text(end.join(lines))
    assert pbcl.load_predictions(tmp_path / "p.tsv").probabilities[:, 1] == pytest.approx(
        [0.25, 0.5]
    )


def test_a_mask_is_declared_and_stays_as_it_was_written(tmp_path):
    file = saved(tmp_path, {"label": "b", "logit_a": [85, 2], "logit_b": [0, -9999]})
    assert pbcl.load_predictions(file, mask=-9999).logits.tolist() == [[85, 0], [2, -np.inf]]
    pbcl.apply_calibrator(
        lambda rows: rows.with_temperature(2), file, tmp_path / "o.csv", mask=-9999
    )
    assert pd.read_csv(tmp_path / "o.csv")["logit_b"].tolist() == [0, -9999]
    older = saved(tmp_path, {"label": "a", "logit_a": [2, 1], "logit_b": [-1e30, -5e29]})
    assert np.isneginf(pbcl.load_predictions(older).logits[:, 1]).all()
