"""What is written comes back, and a rescaled copy differs only in its scores."""

import csv
import datetime
import gzip
import io
import json
import subprocess
import sys
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from pyarrow import parquet

import pbcl
from pbcl.classes import CLASSES
from pbcl.data.writing import FORMATS, write_table

ENDINGS = [*FORMATS, ".tsv.gz", ".parquet.gz"]
ANY_TEXT = st.text(st.sampled_from([*"a1,;|\t\n\"' é=-+@\\{(犬🙂"]), max_size=6)
TEXT = ANY_TEXT.map(str.strip).filter(bool)
SCORE = st.floats(-900, 1e6)  # a lower one may be taken for a mask
few = settings(max_examples=15)


@pytest.mark.parametrize("ending", ENDINGS)
@few
@given(st.lists(st.tuples(TEXT, TEXT, st.integers(0, 2), *[SCORE] * 3), min_size=1, max_size=4))
def test_predictions_come_back_and_so_do_their_pairs(tmp_path_factory, ending, rows):
    file = tmp_path_factory.getbasetemp() / f"predictions{ending}"
    premises, hypotheses, labels, *logits = zip(*rows, strict=True)
    texts = {"premises": premises, "hypotheses": hypotheses}
    saved = pbcl.Predictions(np.transpose(logits), labels, CLASSES, kind="logits", **texts)
    pbcl.save_predictions(saved, file)
    loaded = pbcl.load_predictions(file, kind="logits")
    assert (tuple(loaded.premises), tuple(loaded.hypotheses)) == (premises, hypotheses)
    assert (tuple(loaded.labels), loaded.classes) == (labels, CLASSES)
    np.testing.assert_allclose(loaded.logits.T, logits, rtol=1e-15 if "xlsx" in ending else 0)
    assert pbcl.load_pairs(file).to_numpy().tolist() == [[*r[:2], CLASSES[r[2]]] for r in rows]


@pytest.mark.parametrize("ending", ENDINGS)
@few
@given(st.lists(st.tuples(TEXT, TEXT, st.sampled_from(CLASSES)).map(list), min_size=1, max_size=4))
def test_pairs_come_back(tmp_path_factory, ending, rows):
    file = tmp_path_factory.getbasetemp() / f"pairs{ending}"
    rows = [[f"P{premise}", f"H{hypothesis}", label] for premise, hypothesis, label in rows]
    # In a TSV, tabs on both sides of a line break can spell two rows whose quotes are text.
    assume(".tsv" not in ending or not any({*"\t\n"} <= {*row[0], *row[1]} for row in rows))
    write_table(pd.DataFrame(rows, columns=["premise", "hypothesis", "label"]), file)
    assert pbcl.load_pairs(file).to_numpy().tolist() == rows


def rows_of(file):
    """A file's header and rows, as its format's own library reads them."""
    data = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
    if ".xlsx" in file.name:
        sheet = openpyxl.load_workbook(io.BytesIO(data)).active
        return [["" if cell is None else cell for cell in row] for row in sheet.values]
    if ".csv" in file.name or ".tsv" in file.name:
        dialect = "excel" if ".csv" in file.name else "excel-tab"
        return list(csv.reader(io.StringIO(data.decode(), newline=""), dialect))
    if ".parquet" in file.name:
        records = parquet.read_table(io.BytesIO(data)).to_pylist()
    else:
        records = json.loads(data) if file.suffix == ".json" else map(json.loads, data.splitlines())
    records = list(records)
    return [list(records[0]), *(list(record.values()) for record in records)]


@pytest.mark.parametrize("ending", ENDINGS)
@few
@given(
    st.lists(st.tuples(ANY_TEXT, st.integers(-(2**62), 2**62), ANY_TEXT), min_size=1, max_size=4)
)
def test_a_temperature_keeps_every_other_column(tmp_path_factory, ending, rows):
    file, out = (tmp_path_factory.getbasetemp() / f"{name}{ending}" for name in ("in", "out"))
    table = pd.DataFrame(rows, columns=["", "Scan ID", " note"]).assign(Logit_A=4.0, logit_b=-3.0)
    write_table(table, file)
    pbcl.apply_temperature(2, file, out)
    before, after = rows_of(file), rows_of(out)
    assert after[0] == list(table.columns)
    assert [row[:3] for row in after] == [row[:3] for row in before]
    assert [list(map(float, row[3:])) for row in after[1:]] == [[2, -1.5]] * len(rows)


def applied(folder, text, out):
    (folder / "in").write_text(text)
    pbcl.apply_temperature(2, folder / "in", folder / out)
    return folder / out


def test_cells_of_a_csv_stay_unless_a_spreadsheet_would_run_them(tmp_path):
    cells = ["007", "+1 (555) 01", "-", "@ann", " x", "1.50", "'=kept", " =1+1", "-SUM(A1)"]
    text = "logit_a,logit_ b,note\n" + "".join(f"4,-2,{cell}\n" for cell in cells)
    rows = rows_of(applied(tmp_path, text, "out.csv"))[1:]
    assert rows == [["2.0", "-1.0", cell] for cell in [*cells[:-2], "' =1+1", "'-SUM(A1)"]]
    assert rows_of(applied(tmp_path, text, "out.jsonl"))[7] == [2, -1, "=kept"]


def test_json_records_keep_their_keys_and_types(tmp_path):
    records = [{"id": 10**30, "m": {}, "gap": None}, {"id": "7", "extra": [1, {"a": 2.0}]}]
    text = "".join(json.dumps(record | {"logits": [4, 2]}) + "\n" for record in records)
    lines = applied(tmp_path, text, "out.jsonl").read_text().splitlines()
    assert list(map(json.loads, lines)) == [record | {"logits": [2, 1]} for record in records]


def test_parquet_keeps_its_types_and_loses_no_digit_elsewhere(tmp_path):
    others = {
        "id": [9_007_199_254_740_993, None],
        "tokens": [list(range(1500)), []],
        "price": [Decimal("1.10"), None],
        "kind": pa.array(["x", "y"]).dictionary_encode(),
    }
    table = pa.table(others | {"prob_a": [0.1, 0.5], "prob_b": [0.9, 0.5]})
    parquet.write_table(table, tmp_path / "in")
    for name in ("out.parquet", "out.csv", "out.xlsx"):
        pbcl.apply_temperature(2, tmp_path / "in", tmp_path / name)
    assert parquet.read_table(tmp_path / "out.parquet", columns=list(others)) == pa.table(others)
    for name in ("out.csv", "out.xlsx"):
        row = rows_of(tmp_path / name)[1]
        assert row[:4] == ["9007199254740993", json.dumps(others["tokens"][0]), "1.10", "x"]
        assert float(row[4]) == pytest.approx(0.25)


@pytest.mark.parametrize("write", [pd.DataFrame.to_parquet, pd.DataFrame.to_json])
def test_an_index_of_pandas_is_kept(tmp_path, write):
    write(
        pd.DataFrame({"logit_a": 2, "logit_b": 0}, pd.RangeIndex(5, 7, name="id")), tmp_path / "in"
    )
    pbcl.apply_temperature(2, tmp_path / "in", tmp_path / "out.csv")
    assert [row[0] for row in rows_of(tmp_path / "out.csv")[1:]] == ["5", "6"]


@pytest.mark.parametrize("index", [pd.RangeIndex(5, 7), pd.Index(["a", "b"], name="case"), None])
def test_pandas_reads_a_parquet_copy_as_it_read_the_source(tmp_path, index):
    others = {"user": pd.array([2**62 + 1, None]), "kind": pd.Categorical(["x", "y"])}
    source = pd.DataFrame(others | {"logit_a": 2.0, "logit_b": 0.0}, index)
    source.to_parquet(tmp_path / "in")
    pbcl.apply_temperature(2, tmp_path / "in", tmp_path / "out.parquet")
    pd.testing.assert_frame_equal(
        pd.read_parquet(tmp_path / "out.parquet"), source.assign(logit_a=1.0)
    )


def test_large_ids_beside_a_gap_stay_whole_in_parquet(tmp_path):
    lines = [json.dumps({"user": user, "logits": [4, 2]}) for user in (2**62 + 1, None)]
    out = applied(tmp_path, "\n".join(lines), "out.parquet")
    assert pd.read_parquet(out)["user"][0] == 2**62 + 1


@pytest.mark.parametrize("text", [" =1+1", "\t=1+1", "  @cmd", "\n=1+1"])
def test_a_formula_behind_white_space_is_guarded_too(tmp_path, text):
    rows = pbcl.Predictions([[0, 2]], [0], extra=pd.DataFrame({"note": [text]}))
    pbcl.save_predictions(rows, tmp_path / "p.csv")
    assert rows_of(tmp_path / "p.csv")[1][1] == "'" + text
    assert pbcl.load_predictions(tmp_path / "p.csv").column("note") == [text]


@pytest.mark.parametrize("ending", [".csv", ".jsonl"])
def test_a_file_written_in_parts_is_the_same(tmp_path, monkeypatch, ending):
    text = "logit_a,logit_b,note\n1,-2,a\n3,4,-5e-3\n5,6,=1+1\n7,8,'=b\n9,0,"
    whole = applied(tmp_path, text, f"whole{ending}").read_bytes()
    monkeypatch.setattr("pbcl.data.writing.CHUNK_ROWS", 2)
    assert applied(tmp_path, text, f"parts{ending}").read_bytes() == whole
    assert (b"'=1+1" in whole) == (ending == ".csv")


def test_every_form_of_the_scores_changes_together(tmp_path):
    record = {"logit_a": 2, "logit_b": 0, "prob_a": 0.9, "logits": [2, 0], "probs": "high"}
    (tmp_path / "in").write_text(json.dumps(record))
    pbcl.apply_calibrator(
        lambda p: p.with_logits([[0, 0]], "flat"), tmp_path / "in", tmp_path / "out.json"
    )
    assert rows_of(tmp_path / "out.json")[1] == [0, 0, 0.5, [0, 0], "high"]


def test_any_calibrator_rescores_a_file_by_class_name(tmp_path):
    shift = {"scale": np.ones(2), "bias": np.array([np.log(3), 0])}
    calibrator = pbcl.Calibrator("vector", ("cat", "dog"), shift)
    (tmp_path / "in").write_text('{"id": 7, "probs": [0.5, 0.5]}')
    pbcl.apply_calibrator(
        calibrator, tmp_path / "in", tmp_path / "out.json", classes=["dog", "cat"]
    )
    assert rows_of(tmp_path / "out.json")[1] == [7, pytest.approx([0.25, 0.75])]
    with pytest.raises(ValueError, match="same rows"):
        pbcl.apply_calibrator(lambda rows: rows[[0, 0]], tmp_path / "in", tmp_path / "out.json")


@pytest.mark.parametrize(
    ("text", "out", "message"),
    [
        ('{"logits": [1, 2], "m": {}, "id": 0}', "out.parquet", "only JSON.*'m'"),
        ('{"logits": [1, 2], "note": "\\ud83c"}', "out.csv", "only JSON.*surrogates"),
        ('{"logits": [1, 2], "note": "\\ud83c"}', "out.parquet", "only JSON.*surrogates"),
        ("x,x,logit_a,logit_b\n1,2,3,4", "out.json", "two columns are named 'x'"),
        ("logit_a,logit_b\n3,4", "in", "must end in"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(tmp_path, text, out, message):
    with pytest.raises(ValueError, match=message):
        applied(tmp_path, text, out)
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_xlsx_keeps_a_time_but_has_no_zones(tmp_path):
    noon = datetime.datetime(2030, 5, 6, 12)
    write_table(pd.DataFrame({"when": [noon]}), tmp_path / "a.xlsx")
    with pytest.raises(ValueError, match="xlsx cannot hold the time zone"):
        write_table(
            pd.DataFrame({"when": [noon.replace(tzinfo=datetime.UTC)]}), tmp_path / "a.xlsx"
        )
    assert rows_of(tmp_path / "a.xlsx") == [["when"], [noon]]


def test_the_input_is_never_overwritten(tmp_path):
    out = applied(tmp_path, "logit_a,logit_b\n3,4", "out.csv")
    with pytest.raises(ValueError, match="overwrite"):
        pbcl.apply_temperature(2, out, out)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_full_disk_while_writing_xlsx_is_one_message(tmp_path):
    script = """
import resource, pandas
from pbcl.data.writing import write_table
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
try:
    write_table(pandas.DataFrame({"x": range(5000)}), "p.xlsx")
except ValueError as error:
    print(error)
"""
    script = script.replace('"p.xlsx"', repr(str(tmp_path / "p.xlsx")))
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "p.xlsx: xlsx could not be drafted" in done.stdout
    assert not list(tmp_path.iterdir())
