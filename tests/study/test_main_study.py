"""The tool that makes the main study a seed at a time."""

import numpy as np
import pandas as pd

import pbcl
from pbcl.study.tables import TABLES
from tools import main_study


def test_kept_seeds_give_the_export_that_their_run_folders_give(real_data, tmp_path):
    small = {"evaluate": ["hans", "chaosnli", "contrast"], "evaluation_rows": 120, "rows": 60}
    runs = [pbcl.run("smoke", tmp_path / f"run-{seed}", seeds=[seed], **small) for seed in (0, 1)]
    direct = pbcl.export_run(pbcl.merge_runs(runs, tmp_path / "merged"), tmp_path / "direct")
    kept = [tmp_path / f"kept-{seed}" for seed in (0, 1)]
    for run, target in zip(runs, kept, strict=True):
        main_study.keep(run.path, target)
        names = {file.name for file in target.rglob("*") if file.is_file()}
        assert names == {"manifest.json", "logits.npz", "log.csv"}
        with np.load(target / "logits.npz") as stored:
            assert {values.dtype.name for values in stored.values()} == {"float16"}

    recorded = main_study.record(kept, tmp_path / "recorded")
    assert set(recorded.table("differences")["split"]) >= set(small["evaluate"])
    for name in TABLES:
        pd.testing.assert_frame_equal(recorded.table(name), direct.table(name))
