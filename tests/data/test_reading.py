import csv
import gzip
import json
from unittest.mock import Mock

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pbcl
from pbcl.data import reading

HEADER = ["premise", "hypothesis", "label"]
ROWS = [["A café, at night; late.", 'He says "hi"', "entailment"], ["None", "N/A", "neutral"]]
CLEAN = pd.DataFrame(ROWS, columns=HEADER)
CSV = CLEAN.to_csv(index=False, lineterminator="\n")


def load(folder, content, name="pairs.txt"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return pbcl.load_pairs(path)


VARIANTS = {
    "csv": CSV,
    "tsv": CLEAN.to_csv(index=False, sep="\t"),
    "bare tsv": "\n".join("\t".join(row) for row in [HEADER, *ROWS]),
    "semicolons": "sep=;\r\n" + CLEAN.to_csv(index=False, sep=";"),
    "all quoted": CLEAN.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "index column": CLEAN.to_csv(),
    "title and empty rows": "My data,,\n\n" + CSV.replace("\n", "\n,,\n\n"),
    "case and spaces": CSV.replace("premise,", " Premise , ").replace("neutral", " NEUTRAL "),
    "spaces before quotes": CLEAN.to_csv(index=False, quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "trailing separators": CSV.replace("\n", ",\n"),
    "a line of spaces": CSV.replace("\n", "\n  \n"),
    "unused columns of one name": CLEAN.assign(x=1, X=2).to_csv(index=False),
    "keys in two spellings": CLEAN.to_json(orient="records").replace("label", "Label", 1),
    "old Mac lines": CSV.replace("\n", "\r"),
    "byte-order mark": CSV.encode("utf-8-sig"),
    "utf-16": CSV.encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CSV).encode("utf-16-be"),
    "windows-1252": CSV.encode("cp1252"),
    "gzip": gzip.compress(CSV.encode()),
    "json": CLEAN.to_json(orient="records", indent=2),
    "json columns": CLEAN.to_json(),
    "json split": CLEAN.to_json(orient="split"),
    "json index": CLEAN.to_json(orient="index"),
    "json wrapped": json.dumps({"version": 1, "data": CLEAN.to_dict("records")}),
    "json lines": CLEAN.to_json(orient="records", lines=True).replace("\n", "\r\n\r\n"),
    "parquet": CLEAN.to_parquet(),
    "gzipped parquet": gzip.compress(CLEAN.to_parquet()),
    "numbers": CLEAN.assign(label=[0.0, "neutral"]).to_csv(index=False),
    "anli": CLEAN.assign(label=["e", "n"]).rename(columns={"premise": "context"}).to_json(),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_each_form_gives_the_clean_result(tmp_path, name):
    assert load(tmp_path, VARIANTS[name]).to_numpy().tolist() == ROWS


@pytest.mark.parametrize("name", VARIANTS)
def test_so_it_does_when_it_is_mapped_as_a_large_file_is(tmp_path, monkeypatch, name):
    monkeypatch.setattr(reading, "BLOCK_BYTES", 0)
    assert load(tmp_path, VARIANTS[name]).to_numpy().tolist() == ROWS


def test_xlsx_with_a_cover_sheet_and_a_title(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as writer:
        pd.DataFrame([["Notes"]]).to_excel(writer, sheet_name="cover")
        pd.DataFrame([["Title"]]).to_excel(writer, sheet_name="data", header=False, index=False)
        CLEAN.to_excel(writer, sheet_name="data", startrow=2, index=False)
    assert pbcl.load_pairs(tmp_path / "a.xlsx").to_numpy().tolist() == ROWS


def test_xlsx_errors_name_the_row_and_two_tables_are_refused(tmp_path):
    CLEAN.assign(label=["e", "maybe"]).to_excel(tmp_path / "a.xlsx", startrow=3)
    with pytest.raises(ValueError, match="a.xlsx, row 6: .*'maybe'"):
        pbcl.load_pairs(tmp_path / "a.xlsx")
    with pd.ExcelWriter(tmp_path / "b.xlsx") as writer:
        for sheet in ("train", "test"):
            CLEAN.to_excel(writer, sheet_name=sheet)
    with pytest.raises(ValueError, match="train, test"):
        pbcl.load_pairs(tmp_path / "b.xlsx")


@pytest.mark.parametrize(
    "texts", [['"Go', 'Stop" he says', "N/A", "n/a", "None"], ['"Go', 'Stop"']]
)
def test_stray_quotes_in_a_tsv_are_text(tmp_path, texts):
    content = "premise\thypothesis\tlabel\n" + "".join(f"p\t{text}\tneutral\n" for text in texts)
    assert load(tmp_path, content)["hypothesis"].tolist() == texts


@pytest.mark.parametrize("form", ["txt", "jsonl"])
def test_snli_and_mnli_releases(tmp_path, form):
    release = pd.DataFrame(
        {"gold_label": ["neutral", "-"], "sentence1_parse": "( A )", "sentence1": "A."}
        | {"sentence2": "B.", "label1": "entailment", "label2": ""}
    )
    text = release.to_csv(sep="\t", index=False)
    pairs = load(tmp_path, text if form == "txt" else release.to_json(orient="records", lines=True))
    assert (pairs.to_numpy().tolist(), pairs.attrs["dropped"]) == ([["A.", "B.", "neutral"]], 1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("premise,hypothesis,label\n", "no rows"),
        ("a,b\n1,2\n", r"lacks the columns premise.*\s.* a \(1\), b \(2\)"),
        (CSV + "one, two,h,neutral\n", "line 4: .*3 cells, and this 4"),
        (CSV + "p,h\n", "line 4: .*3 cells, and this 2"),
        (CSV + 'p,"h,neutral\np,h,neutral\n', "line 4: a double quote"),
        (CSV + 'p,"two\nlines",neutral\np,h,maybe\n', "line 6: the label 'maybe'"),
        (CSV + 'p,"two\nlines",neutral,\np,5" nail,maybe\n', "line 6: the label 'maybe'"),
        (CSV + "p, ,neutral\n", "line 4: the hypothesis is empty"),
        (CSV + "p,h,3\n", "line 4: the label '3'"),
        (CSV + f"p,{'x' * 100_001},neutral\n", "line 4: hypothesis is over"),
        (CSV + f"p,h,neutral\np,h,{'x' * 100_001}\n", "line 5: label is over"),
        ("premise,hypothesis,label" + ",x" * 50_000, "line 1: .*more than 50,000 columns"),
        ("premise,hypothesis,label,Label\np,h,e,n\n", "2 columns are named 'label'"),
        ('{"premise": "p"}\n{"premise": \n', "line 2: not valid JSON"),
        ('// Note\n{"premise": "p"}', "line 1: not valid JSON"),
        ('// Note\n[{"premise": "p"}]', "line 1: not valid JSON"),
        ('[{"premise": "p"}, 7]', "record 2"),
        ('{"premise": ["a"], "hypothesis": ["b", "c"], "label": [0]}', "not a table"),
        ('{"premise": {"a": 1}, "hypothesis": "h", "label": 0}', "premise is .* not text"),
        (CSV.replace("\n", ",\n") + "one, two,h,neutral,\n", "line 4: .*3 cells, and this [45]"),
        (CSV + ",,\n\np,h,maybe", "line 6: the label"),
        ('{"premise": "cut \\ud83c", "hypothesis": "h", "label": 0}', "half a character"),
        ('{"a":' * 101 + "1" + "}" * 101, "100 levels"),
        ('{"a":' + "9" * 5000 + "}", "a huge number"),
        ('{"a":' * 100_000, "nested too deeply"),
        (gzip.compress(CSV.encode())[:-9], "gzip"),
        (b"PAR1 and nothing", "Parquet"),
        (b"PK\x03\x04 and nothing", "xlsx"),
        (b"\x89PNG\x00\x00", "neither text"),
    ],
    ids=lambda value: str(value)[-25:],
)
def test_faults_name_the_file_the_row_and_the_cause(tmp_path, content, message):
    with pytest.raises(ValueError, match=f"pairs.txt.*{message}"):
        load(tmp_path, content)


def test_the_size_limit_covers_what_packing_hides(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "MAX_BYTES", 50_000)
    repeated = pd.concat([CLEAN.assign(premise="x" * 1000)] * 50).to_parquet(index=False)
    sparse = json.dumps([{f"key {number}": 0} for number in range(100)])
    for content in (CSV * 1000, gzip.compress(CSV.encode() * 1000), repeated, sparse):
        with pytest.raises(ValueError, match="the limit"):
            load(tmp_path, content)


def test_a_lack_of_memory_is_one_message(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "split_delimited", Mock(side_effect=MemoryError))
    with pytest.raises(ValueError, match="pairs.txt: it does not fit in memory"):
        load(tmp_path, CSV)


def test_a_name_may_start_with_a_tilde(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "~pairs.csv").write_text(CSV, "utf-8")
    assert pbcl.load_pairs("~pairs.csv").to_numpy().tolist() == ROWS


TEXT = (
    st.text(st.sampled_from([*"ab,;|\t\n\"' é=\\{\u2028犬"]), min_size=1)
    .map(str.strip)
    .filter(bool)
)


@given(
    st.lists(st.tuples(TEXT, TEXT, st.just("neutral")).map(list), min_size=1, max_size=4),
    st.sampled_from([",", ";", "\t", "jsonl"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_what_pandas_writes_comes_back(tmp_path_factory, rows, form, encoding):
    table = pd.DataFrame(rows, columns=HEADER)
    lines = table.to_json(orient="records", lines=True, force_ascii=False)
    text = lines if form == "jsonl" else table.to_csv(sep=form, index=False)
    assert load(tmp_path_factory.getbasetemp(), text.encode(encoding)).to_numpy().tolist() == rows


@given(st.sampled_from(list(VARIANTS.values())), st.integers(0, 400), st.binary(max_size=4))
def test_damage_never_crashes(tmp_path_factory, content, place, junk):
    data = content.encode() if isinstance(content, str) else content
    place %= len(data)
    try:
        pairs = load(tmp_path_factory.getbasetemp(), data[:place] + junk + data[place + 2 :])
    except reading.InputError as error:
        assert "pairs.txt" in str(error)
    else:
        assert set(pairs["label"]) <= {"entailment", "neutral"}
