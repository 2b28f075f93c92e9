"""The preset arms, the arms that a run is asked for, and what may name an arm or a set."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any, TypeAlias

from pbcl.errors import InputError, quoted
from pbcl.training.recipe import Arm

Arms: TypeAlias = Sequence[str] | Mapping[str, Arm | Mapping[str, Any]]

BASELINE = "baseline"
SCALED = "+T"  # after an arm's name: its logits divided by a temperature fitted on validation
UNCLIPPED = "-unclipped"

# Whole fine-tuning as `transformers.Trainer` does it when no setting is given.
TRAINER_DEFAULTS = Arm(
    epochs=3, bundled=False, alpha=0.0, from_baseline=False, batch_size=8, warmup=0.0
)
ARMS = {
    BASELINE: Arm(epochs=3, bundled=False, alpha=0.0, from_baseline=False),
    "control": Arm(alpha=0.0),
    "contrastive": Arm(),
    "control-shuffled": Arm(alpha=0.0, bundled=False),
    "contrastive-logit": Arm(score="logit"),
    "contrastive-prob": Arm(score="prob"),
    "contrastive-mean": Arm(reduction="mean"),
    "contrastive-logit-mean": Arm(score="logit", reduction="mean"),
    "contrastive-prob-mean": Arm(score="prob", reduction="mean"),
    "public-code": Arm(score="logit", reduction="hinge_mean", paired_only=True),
    "contrastive-flat": Arm(flat=True),
    # Twice the margin term beside the cross-entropy, which imitates twice as many pairs a row.
    "contrastive-double": Arm(alpha=2 / 3),
    "contrastive-negations": Arm(keep_negations=True),
    "other-premises": Arm(other_premises=True),
    "label-smoothing": Arm(alpha=0.0, smoothing=0.05),
    "focal": Arm(alpha=0.0, focal_gamma=1.0),
    "alpha-0.1": Arm(alpha=0.1),
    "alpha-0.9": Arm(alpha=0.9),
    "margin-0.25": Arm(margin=0.25),
    "margin-1": Arm(margin=1.0),
    "margin-2": Arm(margin=2.0),
    "control-2-epochs": Arm(alpha=0.0, epochs=2),
    "contrastive-2-epochs": Arm(epochs=2),
    f"contrastive{UNCLIPPED}": Arm(clip=None),
    **{
        f"batch-{size}{suffix}": Arm(alpha=0.0, bundled=False, batch_size=size, clip=clip)
        for size in (8, 16, 32, 64)
        for suffix, clip in (("", 1.0), (UNCLIPPED, None))
    },
    "trainer-defaults": TRAINER_DEFAULTS,
    f"trainer-defaults{UNCLIPPED}": replace(TRAINER_DEFAULTS, clip=None),
    "hypothesis-only": Arm(
        epochs=3, bundled=False, alpha=0.0, from_baseline=False, hypothesis_only=True
    ),
}
PAPER_PAIR = ("control", "contrastive")
PAPER_ARMS = (BASELINE, *PAPER_PAIR)
ARM_DEFAULTS = Arm().settings() | {"own_loss": False, "own_rows": False}

SET_NAME = re.compile(r"\w[\w.-]{0,59}(?<!\.)")
ARM_NAME = re.compile(r"(?![. ])[^/\\]{1,60}(?<![. ])")
WINDOWS_DEVICE = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\.|$)")


def chosen_arms(arms: Arms, baseline_is_given: bool = False) -> dict[str, Arm]:
    """The arms asked for, after the baseline unless it would be trained for nothing."""
    if not isinstance(arms, Mapping):
        arms = {name: preset(name) for name in ([arms] if isinstance(arms, str | Arm) else arms)}
    check_arm_names([BASELINE, *arms])
    if scaled := [name for name in arms if name.endswith(SCALED)]:
        raise InputError(f"{scaled[0]} cannot name an arm: {SCALED} means a fitted temperature.")
    chosen = {name: _arm(name, arm) for name, arm in {BASELINE: ARMS[BASELINE], **arms}.items()}
    if chosen[BASELINE] != ARMS[BASELINE]:
        raise InputError("The baseline is what all arms start from. Give yours another name.")
    is_needed = not arms or any(arm.from_baseline for arm in chosen.values())
    if not (is_needed or baseline_is_given or BASELINE in arms):
        del chosen[BASELINE]
    return chosen


def arm_record(arm: Arm) -> dict[str, Any]:
    """An arm as the manifest keeps it."""
    code = {"own_loss": arm.loss is not None, "own_rows": arm.rows is not None}
    return arm.settings() | code | {"version": arm.version}


def preset(name: Any) -> Arm:
    if isinstance(name, Arm):
        raise InputError('An Arm needs a name: give arms={"mine": arm}.')
    if not isinstance(name, str) or name not in ARMS:
        raise InputError(f"There is no arm {quoted(name)}. The arms are {', '.join(ARMS)}.")
    return ARMS[name]


def _arm(name: str, arm: Any) -> Arm:
    if isinstance(arm, Arm):
        return arm
    if not isinstance(arm, Mapping):
        raise InputError(f"The arm {name} must be a pbcl.Arm, not {quoted(arm)}.")
    known = [one.name for one in fields(Arm)]
    if unknown := [str(field) for field in arm if field not in known]:
        raise InputError(f"The arm {name} has no field {quoted(unknown[0])}, only {known}.")
    try:
        return Arm(**arm)
    except InputError as error:
        raise InputError(f"The arm {name}: {error}") from None


def check_set_names(names: Iterable[Any]) -> None:
    allowed = "a text of up to 60 letters, digits, hyphens, dots and underscores"
    _check_names("a set", names, SET_NAME, allowed)


def check_arm_names(names: Iterable[Any]) -> None:
    allowed = "a text of up to 60 characters, with no slash, and no dot or space at either end"
    _check_names("an arm", names, ARM_NAME, allowed)


def _check_names(what: str, names: Iterable[Any], pattern: re.Pattern[str], allowed: str) -> None:
    seen: dict[str, str] = {}
    for name in names:
        is_text = isinstance(name, str) and name.isprintable()
        if not is_text or not pattern.fullmatch(name) or WINDOWS_DEVICE.match(name):
            cause = f"cannot name {what}, since it becomes a file's name"
            raise InputError(f"{quoted(str(name))} {cause}. Use {allowed}.")
        if (other := seen.setdefault(name.casefold(), name)) != name:
            raise InputError(
                f"{name} and {other} differ only in letter case, which many disks ignore."
            )
