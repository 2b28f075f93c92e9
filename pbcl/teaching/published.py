"""The recorded scores of a published checkpoint, on which the practical chapters work."""

import zlib

import numpy as np
import pandas as pd

from pbcl import load_run
from pbcl.classes import CLASSES
from pbcl.data.pairs import load_pairs
from pbcl.predictions import Predictions
from pbcl.teaching.opening import has_rows
from pbcl.teaching.output import say
from pbcl.temperature import fit_temperature


class PublishedScores:
    """The rows of `recorded-published` or, without SNLI, simulated ones."""

    seeds = (0, 1, 2)  # the others were scored on test alone

    def __init__(self) -> None:
        study = load_run("recorded-published")
        self.run = study if has_rows(study) else None
        if self.run is None:
            say("**SNLI could not be reached, so a simulation stands in** for a model's scores.")

    def predictions(self, arm: str, split: str = "validation", seed: int = 0) -> Predictions:
        """As `Run.predictions`, with a caption that leaves out what the page has said."""
        if self.run is None:
            rows, data = _simulated(arm, split, seed), f"simulated {split}"
        else:
            rows = self.run.predictions(arm, split, seed)
            data = split if split.startswith("anli") else f"SNLI {split}"
        model = "published checkpoint" if arm == "baseline" else f"{arm} model of seed {seed}"
        return rows.replace(source=f"The {model}, on {data}")


def _simulated(arm: str, split: str, seed: int) -> Predictions:
    """Good but too sure. The tiny model only guesses, so no temperature can be fitted to it."""
    if (plain_arm := arm.removesuffix("+T")) != arm:
        temperature = fit_temperature(_simulated(plain_arm, "validation", seed))
        return _simulated(plain_arm, split, seed).with_temperature(temperature)
    parts = ["train"] if split == "validation" else ["validation", "test"]
    pairs = pd.concat(load_pairs(f"sample-{part}") for part in parts)
    is_label = pairs["label"].to_numpy()[:, None] == np.array(CLASSES)

    def noise(key: str) -> np.ndarray:
        return np.random.default_rng(zlib.crc32(key.encode())).normal(size=is_label.shape)

    lead = 0 if split.startswith("anli") else 2
    evidence = lead * is_label + noise(split) + 0.2 * noise(f"{arm} {split} {seed}")
    return Predictions(
        evidence * (2 if arm == "contrastive" else 3),
        pairs["label"],
        CLASSES,
        premises=pairs["premise"],
        hypotheses=pairs["hypothesis"],
    )
