"""What can be run: the arms, and the sizes of run."""

from dataclasses import dataclass

from pbcl.hub import TINY
from pbcl.training.recipe import Arm

ELECTRA = "google/electra-small-discriminator"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TINY_LEARNING_RATE = 3e-3  # it starts from nothing, and would not move at the paper's rate

BASELINE = "baseline"

# Every arm but the baseline starts from the baseline's weights.
ARMS = {
    BASELINE: Arm(epochs=3, bundled=False, alpha=0.0),
    "control": Arm(alpha=0.0),
    "contrastive": Arm(),
    "control-shuffled": Arm(alpha=0.0, bundled=False),
    "contrastive-logit": Arm(score="logit"),
    "contrastive-prob": Arm(score="prob"),
    "contrastive-mean": Arm(reduction="mean"),
    "contrastive-flat": Arm(flat=True),
    "contrastive-negations": Arm(keep_negations=True),
}
PAPER_ARMS = (BASELINE, "control", "contrastive")

ANLI = {f"anli-r{number}": f"anli-r{number}-test" for number in (1, 2, 3)}


@dataclass(frozen=True)
class Profile:
    """`rows` caps the rows of a split, by the first word of its name."""

    rows: dict[str, int]
    model: str = ELECTRA
    data: str = "snli"
    anli: bool = True
    stand_ins: bool = False


PROFILES = {
    "smoke": Profile(rows={}, model=TINY, data="sample", anli=False),
    "quick": Profile(
        rows={"train": 3000, "validation": 2000, "test": 1000, "anli": 200}, stand_ins=True
    ),
    "colab": Profile(rows={"train": 70_000}),
    "paper": Profile(rows={}),
    "study": Profile(rows={}),
}
