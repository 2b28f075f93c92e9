"""Writing a linear calibrator into a checkpoint's last layer, so that it needs no pbcl."""

import hashlib
import json
import shutil
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import numpy as np
import torch

from pbcl.analysis.calibration_methods import METHODS, can_fold
from pbcl.analysis.calibrators import Calibrator
from pbcl.arrays import log_softmax
from pbcl.classes import as_nli, matching_columns, numbered
from pbcl.data.hub import model_folder
from pbcl.errors import InputError, notice, option, quoted
from pbcl.predictions import OUTCOMES
from pbcl.support.atomic import atomically, user_path
from pbcl.training import models

PROBE_TEXTS = ("A dog runs.", "Nobody moves, and it rains.")
# The weights that the copy replaces, and those in other forms, which would be uncalibrated.
REPLACED = ["model*.safetensors*", "pytorch_model*.bin*", "adapter_*"]
UNCALIBRATED = ["checkpoint-*", "optimizer.pt", "onnx/*", "openvino/*", "coreml/*", "*.onnx"]
UNCALIBRATED += ["*.h5", "*.msgpack", "*.ot", "*.gguf", "*.tflite"]
CARD, ORIGINAL_CARD = "README.md", "README.original.md"
CARD_TEXT = """# A calibrated copy

This is `{name}`, with a calibrator ({methods}) folded into its last layer by `pbcl fold`.
Its scores are calibrated already, for data like the rows that the calibrator was fitted on.

```python
from transformers import pipeline

classifier = pipeline("text-classification", "PATH_OF_THIS_FOLDER")
```

The original's licence and credit apply. If it has a model card, that is `{original}`, whose
examples and results are those of the uncalibrated model.
"""


def fold_calibrator(
    calibrator: Calibrator,
    model: str | Path,
    out: str | Path,
    *,
    classes: Sequence[str] | None = None,
) -> None:
    """Save to the new folder `out` a copy of a sequence classifier whose scores are calibrated.

    `model` is a folder or a name on the hub. A temperature, a vector, and Platt on two classes
    are linear, and can be folded. Classes are matched by name. If the checkpoint's names are not
    the calibrator's, as with `LABEL_0`, `classes` lists the calibrator's in the checkpoint's order.

    A temperature or a vector that was fitted on two-class NLI labels folds into the three-class
    model, whose probability of entailment is then the calibrated one.

    An adapter is merged into its base. The copy gets a model card of its own, and its config lists
    the calibrator in `folded_calibrators`, so that the same one is never folded in twice. The
    model's other files are copied as they are.
    """
    if calibrator.classes == OUTCOMES:
        raise InputError(
            "This calibrator was fitted on confidences alone, so no last layer can hold it. Fit "
            "one on the scores of all classes, as `predict` writes them."
        )
    if not can_fold(calibrator.method, len(calibrator.classes)):
        raise InputError(
            f"{calibrator.method} on {len(calibrator.classes)} classes is not linear in the "
            "logits, so no last layer can hold it. Fold a temperature or a vector, or apply this "
            "one to the model's output."
        )
    if calibrator.floor:
        raise InputError(
            "This calibrator adds a floor to probabilities of 0, which is not linear in the "
            "logits. Fit one on the model's logits, as `predict` writes them."
        )
    source, folder = user_path(model), user_path(out)
    name = str(source if source.is_dir() else model)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{out} exists already. Choose a new folder for the calibrated copy.")
    classifier, tokenizer = models.load_classifier(name), models.load_tokenizer(name)
    methods = _leave_trace(classifier, calibrator, name)
    matrix, offset = _linear_map(calibrator, _order(classifier, calibrator, classes))
    expected = _probe(classifier, tokenizer) @ matrix.T + offset
    _fold(classifier, matrix, offset)
    kept = _other_files(model_folder(name, without=REPLACED + UNCALIBRATED))
    if (card := kept.pop(CARD, None)) and len(methods) == 1:  # after that, the card is ours
        kept[ORIGINAL_CARD] = card
    facts = {"name": source.resolve().name if source.is_dir() else name, "original": ORIGINAL_CARD}
    with atomically(folder, replace_folder=False) as draft:
        models.save_classifier(classifier, tokenizer, draft)
        (draft / CARD).write_text(
            CARD_TEXT.format(methods=", then ".join(methods), **facts), "utf-8"
        )
        for place, file in kept.items():
            (draft / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, draft / place)
        saved = _probe(models.load_classifier(str(draft)), models.load_tokenizer(str(draft)))
        if not np.allclose(log_softmax(saved), log_softmax(expected), rtol=1e-3, atol=1e-4):
            raise InputError(f"The logits of {name} do not come straight from its last layer.")


def _leave_trace(classifier: Any, calibrator: Calibrator, name: str) -> list[str]:
    """Enter the calibrator in the config, and return the methods of all that are folded in."""
    values = json.dumps({key: one.tolist() for key, one in sorted(calibrator.parameters.items())})
    trace = {"method": calibrator.method, "sha256": hashlib.sha256(values.encode()).hexdigest()}
    earlier = getattr(classifier.config, "folded_calibrators", [])
    if trace in earlier:
        raise InputError(f"{name} holds this calibrator already, and would apply it twice.")
    classifier.config.folded_calibrators = [*earlier, trace]
    return [one["method"] for one in classifier.config.folded_calibrators]


def _order(classifier: Any, calibrator: Calibrator, classes: Sequence[str] | None) -> list[int]:
    """Where the calibrator's classes stand among the outputs. Numbered outputs take their names."""
    own, fitted = models.class_order(classifier), calibrator.classes
    if len(own) != len(fitted):
        fix = " Fit a temperature or a vector on all three scores, as `predict` writes them."
        raise InputError(
            f"The calibrator has {len(fitted)} classes, and the model {len(own)}."
            + (fix if as_nli(fitted) and len(fitted) == 2 and len(own) == 3 else "")
        )
    names, has_one_logit = (
        models.checkpoint_classes(own, classes),
        classifier.config.num_labels == 1,
    )
    if classes is not None and matching_columns(names, fitted) is None:
        raise InputError(f"{option('classes')} must list each of {quoted(', '.join(fitted))} once.")
    if has_one_logit and classes is None:
        return matching_columns(fitted, own) or [0, 1]  # it scores the second class
    if classes is not None and numbered(own) and not has_one_logit:
        models.name_classes(classifier, names)
    return calibrator.columns_in(names)


def _linear_map(calibrator: Calibrator, columns: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """The matrix and offset, read from what the calibrator does to zero and to the unit vectors."""
    points = np.eye(len(columns) + 1, len(columns), k=-1)
    images = METHODS[calibrator.method].apply(points[:, columns], **calibrator.parameters)
    images = images[:, np.argsort(columns)]
    if calibrator.method == "platt":  # log-probabilities, of which only the difference is linear
        images = images - images.mean(axis=1, keepdims=True)
    return (images[1:] - images[0]).T, images[0]


@torch.no_grad()
def _fold(classifier: Any, matrix: np.ndarray, offset: np.ndarray) -> None:
    if classifier.config.num_labels == 1:  # its logit is the second class's minus the first's
        matrix, offset = np.diff(matrix[:, 1:], axis=0), np.diff(offset)
    kind = type(classifier).__name__
    layers = [layer for layer in classifier.modules() if isinstance(layer, torch.nn.Linear)]
    last = next((layer for layer in layers[::-1] if layer.out_features == len(offset)), None)
    if last is None:
        raise InputError(f"{kind} has no linear layer with one output a class.")
    if last.bias is None and offset.any():
        raise InputError(
            f"The last layer of {kind} has no bias, so it can hold only a temperature."
        )
    last.weight.copy_(torch.tensor(matrix @ last.weight.double().numpy()))
    if last.bias is not None:
        last.bias.copy_(torch.tensor(matrix @ last.bias.double().numpy() + offset))


@torch.no_grad()
def _probe(classifier: Any, tokenizer: Any) -> np.ndarray:
    logits = [classifier(**tokenizer(text, return_tensors="pt")).logits for text in PROBE_TEXTS]
    return models.with_two_classes(torch.cat(logits)).double().numpy()


def _other_files(folder: Path) -> dict[str, Path]:
    """What the copy keeps as it is, by its place in the folder."""
    files = {file.relative_to(folder).as_posix(): file for file in folder.rglob("*")}

    def matching(patterns: list[str]) -> set[str]:
        return {place for place in files if any(fnmatch(place, one) for one in patterns)}

    if stale := sorted({place.partition("/")[0] for place in matching(UNCALIBRATED)}):
        notice(f"Left out of the copy, since they are not calibrated: {quoted(', '.join(stale))}.")
    left_out = matching([*REPLACED, *UNCALIBRATED, "config.json", ".git/*", ".cache/*"])
    return {
        place: file for place, file in files.items() if file.is_file() and place not in left_out
    }
