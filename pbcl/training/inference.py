"""A model's logits on a data set."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from pbcl.classes import CLASSES, TWO_CLASSES, as_nli, plain
from pbcl.data.named import NAMES
from pbcl.data.pairs import COLUMNS, Source, check_numbering, load_pairs
from pbcl.data.texts import load_texts
from pbcl.errors import InputError, notice, option, quoted
from pbcl.predictions import WEIGHTS, Predictions
from pbcl.support.progress import progress_bar
from pbcl.training import models
from pbcl.training.devices import choose_device
from pbcl.training.network import logits_by_batch
from pbcl.training.tokens import Tokens, tokenize


def predict(
    model: str | Path,
    source: Source,
    *,
    classes: Sequence[str] | None = None,
    device: str | None = None,
    columns: Mapping[str, str] | None = None,
    labels: Mapping[Any, str] | None = None,
    fast: bool = True,
) -> Predictions:
    """Run any sequence classifier, from the hub or a folder, or an adapter if peft is installed.

    `source` is a file, a DataFrame, a `Dataset` or a named set. Its rows have a `text` and perhaps
    a `text_pair`, or a `premise` and a `hypothesis`; `columns` gives your names for those and for
    `label`, and `labels` what your labels mean.

    The classes are the checkpoint's own. If it calls them `LABEL_0` and so on, `classes` names them
    in order. An NLI checkpoint's come as entailment, neutral and contradiction, whatever its order.

    Rows without a label are left out and counted. If no row has one, all are kept, and the
    predictions have no labels. `fast=False` runs the unchanged model.

    Your other columns are kept in `extra`. For an NLI model, a pair that is over its limit of
    tokens is refused. Any other classifier reads the start of such a row, which `cut_short` marks.
    """
    name = str(model)
    classifier = models.load_classifier(name).to(choose_device(device))
    own = models.class_order(classifier)
    if as_nli(own) or as_nli(classes or ()) or (isinstance(source, str) and source in NAMES):
        order = models.nli_checkpoint_classes(name, own, classes)
        pairs = load_pairs(source, columns=columns, labelled=False, labels=labels, extra=True)
        reading, has_label = pairs.attrs["reading"], pairs["label"].notna()
        pairs = pairs[has_label] if has_label.any() else pairs
        logits, cut = _logits(
            name, classifier, [pairs["premise"], pairs["hypothesis"]], fast, pairs
        )
        found = nli_predictions(logits, order, pairs, pairs.attrs["source"]).replace(
            dropped=pairs.attrs["dropped"] + len(has_label) - len(pairs),
            **_other_columns(pairs.drop(columns=[*COLUMNS, WEIGHTS], errors="ignore"), cut),
        )
    else:
        rows = load_texts(source, models.checkpoint_classes(own, classes), columns, labels)
        reading, is_assumed = rows.pop("reading"), rows.pop("assumed_numbers")
        texts = [rows[key] for key in ("texts", "premises", "hypotheses") if key in rows]
        logits, cut = _logits(name, classifier, texts, fast)
        found = Predictions(logits, kind="logits", **rows | _other_columns(rows["extra"], cut))
        if is_assumed:
            check_numbering(found)
    if isinstance(source, str | PathLike):
        notice(reading)
    if not found.labelled:
        fix = f"If they are in a column of another name, map label to it with {option('columns')}."
        notice(f"{found.source} has no labels, so the predictions have none. {fix}")
    if found.dropped:
        notice(f"{found.source}: rows without a label ({found.dropped:,}) were left out.")
    return found.replace(source=f"{name} on {found.source}")


def _other_columns(others: pd.DataFrame, cut: np.ndarray) -> dict[str, Any]:
    """`extra` and `groups`. A column `group` ties rows together, as it does in a saved file."""
    extra = others.rename(columns={"cut_short": "original_cut_short"}).assign(cut_short=cut)
    column = next((name for name in extra if plain(name) == "group"), None)
    groups = extra.pop(column).astype(object).fillna("") if column else None
    return {"extra": extra, "groups": groups}


def _logits(
    name: str, classifier: Any, texts: list[Any], fast: bool, pairs: pd.DataFrame | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The logits of one column of texts or two, and which rows were cut. NLI `pairs` may not be."""
    tokenizer, prompt = models.load_tokenizer(name), models.default_prompt(name)
    limit = models.token_limit(classifier.config, tokenizer)
    tokens = tokenize(tokenizer, [[prompt + text for text in texts[0]], *texts[1:]], limit)
    if pairs is not None:
        refuse_long_pairs(pairs, tokens, limit)
    if cut := tokens.truncated:
        notice(f"Rows over the model's {limit:,} tokens ({cut:,}) are marked cut_short.")
    # In a batch, some kinds of model misread or refuse a text that spells one of these.
    markers = [one for one in (tokenizer.pad_token, tokenizer.eos_token) if one]
    rows = map(" ".join, zip(*texts, strict=True))
    alone = [row for row, text in enumerate(rows) if any(one in text for one in markers)]
    return predict_logits(classifier, tokens, "Predicting", fast, alone), tokens.cut


def refuse_long_pairs(pairs: pd.DataFrame, tokens: Tokens, limit: int) -> None:
    """A cut premise may have lost the one sentence that counts, and the model would not notice."""
    if tokens.truncated:
        raise InputError(
            f"{pairs.attrs['source']} has rows over the model's {limit:,} tokens "
            f"({tokens.truncated:,}), such as the one whose hypothesis is "
            f"{quoted(pairs['hypothesis'][tokens.cut].iloc[0])}. Split each long premise into "
            "passages, one a row, as Chapter 15 shows, or use a model that reads more."
        )


def predict_logits(
    model: Any, tokens: Tokens, name: str, fast: bool = True, alone: Sequence[int] = ()
) -> np.ndarray:
    """Always in float32: half precision would round confidences near 1 to a few values."""
    order, outputs = [], []
    with progress_bar(name, len(tokens.lengths), "row") as bar:
        for rows, logits in logits_by_batch(model, tokens, fast, alone):
            order.append(rows)
            outputs.append(models.with_two_classes(logits))
            bar.update(len(rows))
    return torch.cat(outputs).cpu().numpy()[np.argsort(np.concatenate(order))]


def nli_predictions(
    logits: np.ndarray, order: Sequence[str], pairs: pd.DataFrame, source: str
) -> Predictions:
    """Columns in our order. With two-class labels, the second class is the sum of the other two.

    For HANS it is the higher of them instead, as its authors score it, so that no answer changes.
    """
    classes: Sequence[str] = CLASSES if len(order) == len(CLASSES) else TWO_CLASSES
    logits, labels = logits[:, [order.index(name) for name in classes]], pairs["label"]
    if pairs.attrs["source"] == "hans-validation":
        logits, classes = np.column_stack([logits[:, 0], logits[:, 1:].max(axis=1)]), TWO_CLASSES
    found = Predictions(
        logits,
        labels if labels.notna().any() else None,
        classes,
        kind="logits",
        premises=pairs["premise"],
        hypotheses=pairs["hypothesis"],
        weights=pairs.get(WEIGHTS),
        source=source,
    )
    if pairs.attrs["assumed_numbers"]:
        check_numbering(found.replace(source=pairs.attrs["source"]))
    return found
