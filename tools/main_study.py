"""Make the main study a seed at a time, since a seed takes two hours without a GPU.

A run folder holds data, and an export lacks the logits that intervals on the small sets need. So
a finished seed waits in `seeds/` as its logits alone, until all are there to be recorded.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import numpy as np

import pbcl
from pbcl.classes import CLASSES, TWO_CLASSES
from pbcl.data.sampling import sample_bundles
from pbcl.data.writing import write_table
from pbcl.study.manifest import MANIFEST, read_manifest, stages_in
from pbcl.study.profiles import MINILM
from pbcl.study.store import LOGITS, PAIR_COLUMNS, RunFolder
from pbcl.support.atomic import atomically
from pbcl.training.inference import nli_predictions

ROOT = Path(__file__).resolve().parent.parent
SEEDS, ARMS = range(5), ["control", "contrastive", "public-code"]


def keep(run: Path, target: Path) -> None:
    """Copy a run's manifest, logs and rounded logits, but no text and no label."""
    folder = RunFolder(run, read_manifest(run))
    logits = {key(*one): folder.read(*one).logits.astype(np.float16) for one in folder.results()}
    with atomically(target) as draft:
        draft.mkdir()
        copy_records(folder, RunFolder(draft, folder.manifest))
        np.savez_compressed(draft / LOGITS, allow_pickle=False, **logits)


def restore(kept: Path, target: Path) -> Path:
    """Join kept logits to their rows again. Reading the result checks the rows' fingerprint."""
    folder = RunFolder(target, read_manifest(kept))
    copy_records(RunFolder(kept, folder.manifest), folder)
    logits = dict(np.load(kept / LOGITS))
    for split, data in folder.manifest["data"].items():
        if split == "train":
            continue
        pairs = sample_bundles(pbcl.load_pairs(data["source"]), data["rows"])
        if details := [name for name in pairs if name not in PAIR_COLUMNS]:
            write_table(pairs[details], folder.details(split))
        for arm, seed in stages_in(folder.manifest):
            values = logits[key(arm, seed, split)].astype(float)
            classes = CLASSES if values.shape[1] == len(CLASSES) else TWO_CLASSES
            predictions = nli_predictions(values, classes, pairs, f"{arm} on {split}")
            pbcl.save_predictions(predictions, folder.predictions(arm, seed, split))
    return target


def key(arm: str, seed: int, split: str) -> str:
    return f"{arm}/{seed}/{split}"


def copy_records(source: RunFolder, target: RunFolder) -> None:
    for stage in stages_in(source.manifest):
        target.log(*stage).parent.mkdir(parents=True)
        shutil.copyfile(source.log(*stage), target.log(*stage))
    shutil.copyfile(source.path / MANIFEST, target.path / MANIFEST)


def record(kept: list[Path], out: Path) -> pbcl.Run:
    with tempfile.TemporaryDirectory() as scratch:
        runs = [restore(one, Path(scratch, str(number))) for number, one in enumerate(kept)]
        return pbcl.export_run(pbcl.merge_runs(runs, Path(scratch, "merged")), out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=Path, default=ROOT / "runs/main", help="for the weights")
    runs = parser.parse_args().runs
    kept = [ROOT / "seeds" / str(seed) for seed in SEEDS]
    for seed, target in zip(SEEDS, kept, strict=True):
        if not target.exists():
            run = pbcl.run("colab", runs / str(seed), model=MINILM, arms=ARMS, seeds=[seed])
            keep(run.path, target)
    record(kept, ROOT / "pbcl/study/recorded")


if __name__ == "__main__":
    main()
