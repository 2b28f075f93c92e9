"""What can be run: the arms, and the sizes of run."""

from dataclasses import dataclass, field

from pbcl.hub import TINY
from pbcl.training.recipe import Arm

ELECTRA = "google/electra-small-discriminator"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TINY_LEARNING_RATE = 3e-3  # it starts from nothing, and would not move at the paper's rate

BASELINE = "baseline"
SCALED = "+T"  # after an arm's name: its logits divided by a temperature fitted on validation

ARMS = {
    BASELINE: Arm(epochs=3, bundled=False, alpha=0.0, from_baseline=False),
    "control": Arm(alpha=0.0),
    "contrastive": Arm(),
    "control-shuffled": Arm(alpha=0.0, bundled=False),
    "contrastive-logit": Arm(score="logit"),
    "contrastive-prob": Arm(score="prob"),
    "contrastive-mean": Arm(reduction="mean"),
    "contrastive-flat": Arm(flat=True),
    "contrastive-negations": Arm(keep_negations=True),
    "label-smoothing": Arm(alpha=0.0, smoothing=0.05),
    "focal": Arm(alpha=0.0, focal_gamma=1.0),
    "alpha-0.1": Arm(alpha=0.1),
    "alpha-0.9": Arm(alpha=0.9),
    "margin-0.25": Arm(margin=0.25),
    "margin-1": Arm(margin=1.0),
    "control-2-epochs": Arm(alpha=0.0, epochs=2),
    "contrastive-2-epochs": Arm(epochs=2),
    "hypothesis-only": Arm(
        epochs=3, bundled=False, alpha=0.0, from_baseline=False, hypothesis_only=True
    ),
}
PAPER_ARMS = (BASELINE, "control", "contrastive")

ANLI = {f"anli-r{number}": f"anli-r{number}-test" for number in (1, 2, 3)}
BEYOND_SNLI = ANLI | {
    "chaosnli": "chaosnli-snli",
    "contrast": "cad-snli-test",
    "mnli": "mnli-validation-matched",
    "hans": "hans-validation",
}


@dataclass(frozen=True)
class Profile:
    """`rows` caps the rows of a split. `extra` names the sets evaluated beside its own."""

    rows: dict[str, int] = field(default_factory=dict)
    model: str = ELECTRA
    data: str = "snli"
    extra: dict[str, str] = field(default_factory=BEYOND_SNLI.copy)
    arms: tuple[str, ...] = PAPER_ARMS
    seeds: tuple[int, ...] = (0,)
    stand_ins: bool = False


PROFILES = {
    "smoke": Profile(model=TINY, data="sample", extra={}),
    "quick": Profile(
        rows={"train": 3000, "validation": 2000, "test": 1000} | dict.fromkeys(ANLI, 200),
        extra=ANLI,
        stand_ins=True,
    ),
    "colab": Profile(rows={"train": 70_000}),
    "paper": Profile(),
    "study": Profile(arms=tuple(ARMS), seeds=(0, 1, 2, 3, 4)),
}
