import hashlib
import json
from unittest.mock import Mock
from urllib.error import URLError

import pandas as pd
import pytest

import pbcl
from pbcl.data import hub, named
from pbcl.data.sampling import sample_bundles
from pbcl.errors import Unreachable

HUB_ROWS = pd.DataFrame({"premise": "P. ", "hypothesis": ["a", "n/a", "c"], "label": [2, 0, -1]})


def hub_folder(root, repository, config, files):
    """A folder laid out like a repository on the hub, which `datasets` prefers to the hub."""
    listed = "".join(f"  - split: {split}\n    path: {name}-*\n" for split, name in files.items())
    for name in files.values():
        (root / repository / name).parent.mkdir(parents=True, exist_ok=True)
        HUB_ROWS.to_parquet(root / repository / f"{name}-00000-of-00001.parquet")
    card = f"---\nconfigs:\n- config_name: {config}\n  data_files:\n{listed}---\n"
    (root / repository / "README.md").write_text(card)


@pytest.mark.parametrize(
    ("name", "repository", "config", "folder", "split"),
    [
        ("snli-validation", "stanfordnlp/snli", "plain_text", "plain_text", "validation"),
        ("anli-r2-test", "facebook/anli", "plain_text", "plain_text", "test_r2"),
    ],
)
def test_the_datasets_route(tmp_path, monkeypatch, name, repository, config, folder, split):
    hub_folder(tmp_path, repository, config, {s: f"{folder}/{s}" for s in ("train", split)})
    monkeypatch.chdir(tmp_path)
    pairs = pbcl.load_pairs(name)
    assert pairs.to_numpy().tolist() == [["P.", "a", "contradiction"], ["P.", "n/a", "entailment"]]
    assert (pairs.attrs["source"], pairs.attrs["dropped"]) == (name, 1)


def test_a_local_copy_comes_first(tmp_path, monkeypatch):
    HUB_ROWS.to_json(tmp_path / "snli-test.jsonl.gz", orient="records", lines=True)
    monkeypatch.setenv("PBCL_DATA", str(tmp_path))
    assert len(pbcl.load_pairs("snli-test")) == 2
    monkeypatch.setenv("PBCL_DATA", str(tmp_path / "typo"))
    with pytest.raises(ValueError, match="not a folder"):
        pbcl.load_pairs("snli-test")


@pytest.mark.parametrize("name", ["snli-train", "hans-validation"])
def test_out_of_reach_names_the_remedy(name):
    with pytest.raises(Unreachable, match=f"PBCL_DATA.*{name}.jsonl.gz"):
        pbcl.load_pairs(name)


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Point a download at files of our own."""
    monkeypatch.setattr(hub, "offline", lambda: False)
    return lambda constant, name: monkeypatch.setattr(
        named, constant, f"{tmp_path.as_uri()}/{name}"
    )


def test_hans_is_checked_by_its_checksum(tmp_path, monkeypatch, serve):
    text = "gold_label\tsentence1\tsentence2\theuristic\tsubcase\nnon-entailment\tp\th\tx\ty\n"
    (tmp_path / "hans.txt").write_bytes(text.encode())
    serve("HANS", "hans.txt")
    with pytest.raises(Unreachable, match="checksum"):
        pbcl.load_pairs("hans-validation")
    monkeypatch.setattr(named, "HANS_SHA256", hashlib.sha256(text.encode()).hexdigest())
    expected = [["p", "h", "non-entailment", "x", "y"]]
    assert pbcl.load_pairs("hans-validation").to_numpy().tolist() == expected


def test_the_contrast_set_is_grouped_by_position(tmp_path, serve):
    for kind, rows in (("original", 2), ("revised_premise", 4), ("revised_hypothesis", 4)):
        (tmp_path / kind).write_text(
            "sentence1\tsentence2\tgold_label\n" + "p\th\tneutral\n" * rows
        )
    serve("CONTRAST_SET", "{kind}")
    assert pbcl.load_pairs("cad-snli-test")["group"].tolist() == [0, 1, 0, 0, 1, 1, 0, 0, 1, 1]


def test_the_sample_has_200_premises_in_separate_splits():
    splits = [pbcl.load_pairs(f"sample-{split}") for split in ("train", "validation", "test")]
    counts = pbcl.describe_pairs(pd.concat(splits))
    assert [counts[key] for key in ("rows", "bundles", "pairs")] == [600, 200, 600]


def test_sampling_takes_whole_bundles():
    sample = sample_bundles(pbcl.load_pairs("sample-train"), 100)
    assert sample["premise"].value_counts().tolist() == [3] * 33


def test_few_shared_premises_warn():
    with pytest.warns(UserWarning, match="little to work on"):
        assert pbcl.describe_pairs(pbcl.load_pairs("sample-train")[::3])["pairs"] == 0


def test_real_snli(real_data):
    counts = pbcl.describe_pairs("snli-validation")
    assert counts["rows"] == 9842
    assert 2.5 < counts["rows"] / counts["bundles"] < 3.5


@pytest.fixture
def downloaded(tmp_path, monkeypatch):
    """Put a file where the hub's client keeps what it has downloaded."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))

    def place(repository, file, revision="0" * 40):
        home = tmp_path / f"datasets--{repository.replace('/', '--')}"
        (path := home / "snapshots" / revision / file).parent.mkdir(parents=True)
        (home / "refs").mkdir()
        (home / "refs" / "main").write_text(revision)
        return path

    return place


def test_mnli_is_read_offline_once_it_is_downloaded(downloaded):
    with pytest.raises(Unreachable, match="HF_HUB_OFFLINE"):
        pbcl.load_pairs("mnli-validation-matched")
    HUB_ROWS.to_parquet(downloaded(*named.MNLI))
    assert list(pbcl.load_pairs("mnli-validation-matched")["label"]) == [
        "contradiction",
        "entailment",
    ]


def test_chaosnli_is_checked_by_its_checksum_and_keeps_its_votes(downloaded, monkeypatch):
    record = {"example": {"premise": "p", "hypothesis": "h"}, "majority_label": "n"}
    data = json.dumps(record | {"label_count": [30, 70, 0]}).encode()
    downloaded(*named.CHAOSNLI).write_bytes(data)
    with pytest.raises(Unreachable, match="checksum"):
        pbcl.load_pairs("chaosnli-snli")
    monkeypatch.setattr(named, "CHAOSNLI_SHA256", hashlib.sha256(data).hexdigest())
    row = pbcl.load_pairs("chaosnli-snli").iloc[0]
    assert (row["label"], row["label_counts"]["entailment"]) == ("neutral", 30)


def test_missing_certificates_are_not_taken_for_a_dead_network(monkeypatch, serve):
    failure = URLError("[SSL: CERTIFICATE_VERIFY_FAILED] unable to get local issuer certificate")
    monkeypatch.setattr("urllib.request.urlopen", Mock(side_effect=failure))
    with pytest.raises(Unreachable, match="Install Certificates"):
        pbcl.load_pairs("hans-validation")


BEGIN_ROWS = (
    "model_name\tdata_source\tknowledge\tmessage\tresponse\tbegin_label\r\n"
    't5\twow\t"Tea is a drink.\tNA\tTea is drunk."\tFully attributable\r\n'
    "gpt2\twow\tTea is a drink.\tHi\tI see.\tGeneric\r\n"
    "ctrl\twow\tTea is a drink.\tHi\tNone\tNot fully attributable\r\n"
)


def test_begin_is_checked_by_its_checksum_and_its_quotes_are_text(tmp_path, monkeypatch, serve):
    (tmp_path / "dev.tsv").write_bytes(BEGIN_ROWS.encode())
    serve("BEGIN", "{part}.tsv")
    with pytest.raises(Unreachable, match="checksum"):
        pbcl.load_pairs("begin-wow-dev")
    monkeypatch.setitem(named.BEGIN_SHA256, "dev", hashlib.sha256(BEGIN_ROWS.encode()).hexdigest())
    pairs = pbcl.load_pairs("begin-wow-dev")
    assert pairs.to_numpy()[:, :3].tolist() == [
        ['"Tea is a drink.', 'Tea is drunk."', "entailment"],
        ["Tea is a drink.", "None", "non-entailment"],
    ]
    assert pairs.attrs["dropped"] == 1 and "CC BY 4.0" in named.credit("begin-wow-dev")


def test_begins_own_file_gives_the_rows_of_the_local_copy(real_data, monkeypatch):
    name = "begin-wow-test"
    if not (copy := named.local_copy(name)) or not (copy.parent / "begin").is_dir():
        pytest.skip("PBCL_DATA lacks BEGIN's own files")
    expected = pbcl.load_pairs(name)
    monkeypatch.delenv("PBCL_DATA")
    monkeypatch.setattr(hub, "offline", lambda: False)
    monkeypatch.setattr(named, "BEGIN", f"{copy.parent.as_uri()}/begin/begin_{{part}}_wow.tsv")
    pd.testing.assert_frame_equal(pbcl.load_pairs(name), expected)
    assert len(expected) == 3601
