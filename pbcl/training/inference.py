"""A model's logits on a data set."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from pbcl.arrays import log_softmax
from pbcl.classes import (
    CLASSES,
    TWO_CLASSES,
    as_nli,
    checkpoint_classes,
    nli_checkpoint_classes,
    numbered,
    plain,
)
from pbcl.data.named import NAMES
from pbcl.data.pairs import COLUMNS, Source, load_pairs
from pbcl.data.texts import load_texts
from pbcl.errors import notice, option
from pbcl.misreadings import refuse_other_order
from pbcl.predictions import WEIGHTS, Predictions
from pbcl.support.progress import progress_bar
from pbcl.training import models
from pbcl.training.devices import choose_device
from pbcl.training.network import logits_by_batch
from pbcl.training.tokens import Tokens, tokenize, windows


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

    Your other columns are kept in `extra`, where `cut_short` marks each row that the model did not
    read whole. A premise that is too long for an NLI model is read in short `windows` that
    overlap by half. The row gets the scores of the window that entails the hypothesis most or, if
    none answers entailment, of the one that contradicts it most.
    """
    name = str(model)
    classifier = models.load_classifier(name).to(choose_device(device))
    scorer, own = _Scorer(name, classifier, fast), models.class_order(classifier)
    if as_nli(own) or as_nli(classes or ()) or (isinstance(source, str) and source in NAMES):
        order = nli_checkpoint_classes(name, own, classes)
        pairs = load_pairs(source, columns=columns, labelled=False, labels=labels, extra=True)
        notice(pairs.attrs["reading"])
        has_label = pairs["label"].notna()
        pairs = pairs[has_label] if has_label.any() else pairs
        logits, marks = scorer.in_windows(pairs["premise"], pairs["hypothesis"], order)
        others = pairs.drop(columns=[*COLUMNS, WEIGHTS], errors="ignore")
        extra = _with_marks(others, marks)
        predictions = nli_predictions(logits, order, pairs, pairs.attrs["source"], extra=extra)
        predictions.dropped = pairs.attrs["dropped"] + len(has_label) - len(pairs)
    else:
        rows = load_texts(source, checkpoint_classes(own, classes), columns, labels)
        texts = [rows[key] for key in ("texts", "premises", "hypotheses") if key in rows]
        logits, marks = scorer.whole(*texts)
        rows["extra"] = _with_marks(rows["extra"], marks)
        predictions = Predictions(logits, kind="logits", **rows)
        if predictions.labelled and classes is None and numbered(predictions.classes):
            refuse_other_order(predictions)
    _take_groups(predictions)
    if cut := marks["cut_short"].sum():
        notice(f"Rows over the model's {scorer.limit:,} tokens ({cut:,}) are marked cut_short.")
    if not predictions.labelled:
        cure = f"If they are in a column of another name, map label to it with {option('columns')}."
        notice(f"{predictions.source} has no labels, so the predictions have none. {cure}")
    if dropped := predictions.dropped:
        notice(f"{predictions.source}: rows without a label ({dropped:,}) were left out.")
    predictions.source = f"{name} on {predictions.source}"
    return predictions


def _with_marks(others: pd.DataFrame, marks: pd.DataFrame) -> pd.DataFrame:
    """A column that has a mark's name already is kept under another."""
    others = others.rename(columns={name: f"original_{name}" for name in marks})
    return pd.concat([others.reset_index(drop=True), marks], axis=1)


def _take_groups(predictions: Predictions) -> None:
    """A column `group` ties rows together, as it will once they are saved and loaded."""
    assert predictions.extra is not None
    if column := next((name for name in predictions.extra if plain(name) == "group"), None):
        cells = predictions.extra.pop(column).astype(object)
        predictions.groups = cells.fillna("").map(str).to_numpy(object)


class _Scorer:
    """A loaded model's logits on texts, and a table that says how much of each row it read."""

    def __init__(self, name: str, classifier: Any, fast: bool) -> None:
        self.name, self.model, self.fast = Path(name).name, classifier, fast
        self.tokenizer, self.prompt = models.load_tokenizer(name), models.default_prompt(name)
        self.limit = models.token_limit(classifier.config, self.tokenizer)

    def whole(self, *texts: Iterable[str]) -> tuple[np.ndarray, pd.DataFrame]:
        tokens = self._tokens(*texts)
        # In a batch, some kinds of model misread or refuse a text that spells one of these.
        markers = [one for one in (self.tokenizer.pad_token, self.tokenizer.eos_token) if one]
        rows = map(" ".join, zip(*texts, strict=True))
        alone = [row for row, text in enumerate(rows) if any(one in text for one in markers)]
        logits = predict_logits(self.model, tokens, self.name, self.fast, alone)
        return logits, pd.DataFrame({"cut_short": tokens.cut})

    def in_windows(
        self, premises: Iterable[str], hypotheses: Iterable[str], order: Sequence[str]
    ) -> tuple[np.ndarray, pd.DataFrame]:
        is_long = self._tokens(premises, hypotheses).cut
        pieces = []
        for row, (premise, hypothesis) in enumerate(zip(premises, hypotheses, strict=True)):
            own = [premise]
            if is_long[row]:
                own = windows(self.tokenizer, premise, self.prompt + hypothesis, self.limit)
            pieces += [(row, window, hypothesis) for window in own]
        rows, *texts = zip(*pieces, strict=True)
        logits, marks = self.whole(*texts)
        by_row = marks["cut_short"].groupby(np.array(rows))
        marks = pd.DataFrame({"cut_short": by_row.any(), "windows": by_row.size()})
        return logits[telling_windows(logits, order, np.array(rows))], marks

    def _tokens(self, first: Iterable[str], *second: Iterable[str]) -> Tokens:
        texts = [[self.prompt + text for text in first], *second]
        return tokenize(self.tokenizer, texts, self.limit)


def telling_windows(logits: np.ndarray, order: Sequence[str], rows: np.ndarray) -> np.ndarray:
    """Which window speaks for each row. One that entails settles it, whatever the others say."""
    scores = pd.DataFrame(log_softmax(logits), columns=list(order))
    most = scores.groupby(rows).idxmax()
    entails = (scores.idxmax(axis=1) == CLASSES[0]).groupby(rows).any()
    return np.where(entails, most[CLASSES[0]], most.get(CLASSES[2], most[CLASSES[0]]))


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
    logits: np.ndarray,
    order: Sequence[str],
    pairs: pd.DataFrame,
    source: str,
    by_highest: bool = False,
    extra: pd.DataFrame | None = None,
) -> Predictions:
    """Columns in our order. With two-class labels, the second class is the sum of the other two.

    `by_highest` takes the higher of them instead, as HANS does, so that no answer changes.
    """
    classes: Sequence[str] = CLASSES if len(order) == len(CLASSES) else TWO_CLASSES
    logits, labels = logits[:, [order.index(name) for name in classes]], pairs["label"]
    if by_highest and (labels == TWO_CLASSES[1]).any():
        logits, classes = np.column_stack([logits[:, 0], logits[:, 1:].max(axis=1)]), TWO_CLASSES
    return Predictions(
        logits,
        labels if labels.notna().any() else None,
        classes,
        kind="logits",
        premises=pairs["premise"],
        hypotheses=pairs["hypothesis"],
        weights=pairs.get(WEIGHTS),
        extra=extra,
        source=source,
    )
