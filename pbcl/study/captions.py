"""What a result rests on, in words."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import mode
from typing import Any, NamedTuple

from pbcl.analysis.grouping import FEWEST_GROUPS
from pbcl.analysis.intervals import FEW_ERRORS
from pbcl.data.hub import TINY
from pbcl.study.arms import ARM_DEFAULTS, BASELINE, SCALED
from pbcl.study.manifest import Manifest
from pbcl.study.profiles import MINILM, PUBLISHED, SECOND_PUBLISHED
from pbcl.training.recipe import FUNCTIONS, REPLACED_BY_A_LOSS

SAW_NLI = "The checkpoint was trained on all of SNLI's and MNLI's training rows before this stage."
CAVEATS = {
    MINILM: "MiniLM saw SNLI and MNLI sentences in its own sentence-embedding training.",
    PUBLISHED: SAW_NLI,
    SECOND_PUBLISHED: SAW_NLI,
}
SHARED_ROWS = (
    "The seeds share their training rows, so their spread leaves out the luck of that draw."
)
NO_BOUNDS = (
    f"An interval has no bounds on under {FEWEST_GROUPS} premises, or under {FEW_ERRORS} "
    "independent errors. Score more rows."
)
# What a caption calls each setting of an arm, and its values where they are not numbers.
SETTINGS: dict[str, tuple[str, dict[Any, str]]] = {
    "epochs": ("number of epochs", {}),
    "from_baseline": ("starting point", {True: "the baseline", False: "the model as it came"}),
    "bundled": ("batching", {True: "whole bundles", False: "shuffled rows"}),
    "alpha": ("margin term's share of the loss", {}),
    "margin": ("margin", {}),
    "score": ("score", {"log_prob": "log-probability", "prob": "probability"}),
    "reduction": ("pooling of pairs", {"hinge_mean": "mean over hinges"}),
    "flat": ("weighting of pairs", {True: "equal", False: "by overlap"}),
    "keep_negations": ("treatment of negations", {True: "as words", False: "as stopwords"}),
    "other_premises": ("source of partners", {True: "other premises", False: "the same premise"}),
    "paired_only": ("choice of bundles", {True: "those with several labels", False: "all"}),
    "hypothesis_only": ("input", {True: "the hypothesis", False: "both sentences"}),
    "smoothing": ("label smoothing", {0: "none"}),
    "focal_gamma": ("focal loss's exponent", {0: "none"}),
    "batch_size": ("batch size", {}),
    "warmup": ("share of warm-up steps", {}),
    "clip": ("limit on the gradient's norm", {None: "none"}),
}
MAIN = ("epochs", "from_baseline", "bundled", "alpha", "margin", "score", "reduction", "clip")
OF_THE_LOSS = ("alpha", *REPLACED_BY_A_LOSS)


class TablePart(NamedTuple):
    """The rows of one arm, or of an arm and its rival, on one split."""

    arms: tuple[str, ...]
    split: str
    seeds: Sequence[int]


def source(
    manifest: Manifest, splits: Sequence[str], seeds: Sequence[int], arms: Iterable[str] = ()
) -> str:
    parts = [training(manifest), *_changed_rows(manifest, arms)]
    parts += [f"scored on {', '.join(_rows(manifest, one) for one in splits)}"] if splits else []
    parts += [seed_list(seeds)] if seeds else []
    return "; ".join(parts)


def of_table(manifest: Manifest, parts: Sequence[TablePart]) -> str:
    """The seeds that most of a table rests on, and then the parts that have others."""
    usual = mode(tuple(part.seeds) for part in parts) if parts else ()
    present = {part.split for part in parts} - {"train"}
    splits = [split for split in manifest["data"] if split in present]
    text = source(manifest, splits, usual, (arm for part in parts for arm in part.arms))
    exceptions: dict[str, dict[str, list[str]]] = {}
    for arms, split, seeds in parts:
        if tuple(seeds) != usual:
            place = f" on {split}" if len(splits) > 1 else ""
            by_place = exceptions.setdefault(seed_list(seeds), {})
            by_place.setdefault(place, []).append(" against ".join(arms))
    for listed, by_place in exceptions.items():
        where = [", ".join(names) + place for place, names in by_place.items()]
        text += f", but {listed} for {' and '.join(where)}"
    return text


def of_comparison(
    manifest: Manifest, a: str, b: str, splits: Sequence[str], seeds: Sequence[int]
) -> str:
    rests_on, differing = source(manifest, splits, seeds, [a, b]), differences(manifest, a, b)
    return f"{rests_on}. From {a} to {b}, what differs is {differing}. {interval(len(seeds))}"


def differences(manifest: Manifest, a: str, b: str) -> str:
    """What sets `b` apart from `a`, such as "the batch size (8 instead of 32)"."""
    trained = [arm.removesuffix(SCALED) for arm in (a, b)]
    first, second = (manifest["arms"][arm] for arm in trained)
    found, names = [], list(SETTINGS)
    if trained[0] != trained[1] and (first["own_loss"] or second["own_loss"]):
        found.append("the loss (a custom function)")
        names = [name for name in names if name not in OF_THE_LOSS]
    if trained[0] != trained[1] and (first["own_rows"] or second["own_rows"]):
        found.append("the training rows (changed by a custom function)")
    goes_on = first["from_baseline"] or second["from_baseline"]
    if trained.count(BASELINE) == 1 and (goes_on or manifest["settings"]["fine_tuned"]):
        found.append("the last stage, which the baseline lacks")
        names = []
    for name in names:
        old, new = (_setting(manifest, arm, name) for arm in trained)
        found += [f"the {SETTINGS[name][0]} ({new} instead of {old})"] if old != new else []
    if a.endswith(SCALED) != b.endswith(SCALED):
        found.append(f"a temperature for {trained[b.endswith(SCALED)]}, fitted on validation")
    return " and ".join(filter(None, [", ".join(found[:-1]), *found[-1:]])) or "nothing"


def in_full(manifest: Manifest, arm: str) -> str:
    """An arm's name with its main settings, and with any other that is not the default."""
    record = manifest["arms"][trained := arm.removesuffix(SCALED)]
    names = [name for name in SETTINGS if name in MAIN or record[name] != ARM_DEFAULTS[name]]
    names = [name for name in names if not (record["own_loss"] and name in OF_THE_LOSS)]
    facts = [f"{SETTINGS[name][0]}: {_setting(manifest, trained, name)}" for name in names]
    facts = [] if trained == BASELINE else facts
    facts += [f"{what}: a custom function" for what in FUNCTIONS if record[f"own_{what}"]]
    facts += ["with a temperature fitted on validation"] if arm != trained else []
    return f"{arm} ({'; '.join(facts)})" if facts else arm


def _setting(manifest: Manifest, arm: str, name: str) -> str:
    """An arm without a value of its own has the run's."""
    if (value := manifest["arms"][arm][name]) is None:
        value = manifest["settings"].get(name)
    return SETTINGS[name][1].get(value, f"{value:.4g}" if isinstance(value, float) else str(value))


def seed_list(seeds: Sequence[int]) -> str:
    if len(seeds) > 5 and list(seeds) == list(range(seeds[0], seeds[-1] + 1)):
        return f"seeds {seeds[0]} to {seeds[-1]}"
    return f"seed{'s' if len(seeds) > 1 else ''} {', '.join(map(str, seeds))}"


def interval(seeds: float) -> str:
    """What a comparison's interval covers."""
    if seeds > 1:
        return "Means over seeds; a 95% interval covers the rows and the seeds"
    return "With one seed, a 95% interval covers the rows only"


def of_predictions(manifest: Manifest, arm: str, split: str, seed: int) -> str:
    if arm == BASELINE and manifest["settings"]["fine_tuned"]:
        return f"{arm} ({_model(manifest)} as it came; scored on {_rows(manifest, split)})"
    return f"{arm} ({source(manifest, [split], [seed], [arm])})"


def training(manifest: Manifest) -> str:
    settings = manifest["settings"]
    trained = "trained further" if settings["fine_tuned"] else "trained"
    how = ", drawn anew for each seed" if settings["redraw"] else ""
    how += ", with the encoder frozen" if settings["frozen"] else ""
    return f"{_model(manifest)}, {trained} on {_rows(manifest, 'train')}{how}"


def notes(manifest: Manifest, seeds: Sequence[int]) -> list[str]:
    settings, train = manifest["settings"], manifest["data"]["train"]
    shares_rows = len(seeds) > 1 and not settings["redraw"] and train["rows"] < train["available"]
    found = [CAVEATS.get(settings["model"]), SHARED_ROWS if shares_rows else None]
    return manifest["notes"] + [note for note in found if note]


def _changed_rows(manifest: Manifest, arms: Iterable[str]) -> list[str]:
    trained = dict.fromkeys(arm.removesuffix(SCALED) for arm in arms)
    changed = [arm for arm in trained if manifest["arms"][arm]["own_rows"]]
    return [f"those rows were changed for the arm {arm}" for arm in changed]


def _model(manifest: Manifest) -> str:
    model = manifest["settings"]["model"]
    return "a tiny random ELECTRA" if model == TINY else Path(model).name


def _rows(manifest: Manifest, split: str) -> str:
    data = manifest["data"][split]
    truncated = f" ({data['truncated']:,} truncated)" if data.get("truncated") else ""
    return f"{data['rows']:,} rows of {data['source']}{truncated}"
