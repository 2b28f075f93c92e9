"""A model's logits on a data set."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from pbcl.data.pairs import Source, load_pairs
from pbcl.labels import CLASSES, NON_ENTAILMENT
from pbcl.messages import notice, progress_bar
from pbcl.predictions import Predictions
from pbcl.training.devices import choose_device, send
from pbcl.training.models import class_order, load_tokenizer, token_limit, trained_classifier
from pbcl.training.packing import pad, pair_logits
from pbcl.training.tokens import Tokens, tokenize

CPU_BATCH_TOKENS, GPU_BATCH_TOKENS = 1024, 8192


def predict(
    model: str | Path,
    source: Source,
    *,
    classes: Sequence[str] | None = None,
    device: str | None = None,
) -> Predictions:
    """Run any NLI checkpoint, from the hub or a folder, on labelled pairs.

    The result's columns are entailment, neutral and contradiction, whatever the checkpoint's
    order. If it calls its classes `LABEL_0` and so on, give their order as `classes`.
    """
    name, pairs, chosen = str(model), load_pairs(source), choose_device(device)
    classifier = trained_classifier(name, classes).to(chosen)
    tokenizer = load_tokenizer(name)
    limit = token_limit(name, tokenizer)
    tokens = tokenize(tokenizer, pairs, limit, chosen)
    if dropped := pairs.attrs["dropped"]:
        notice(f"{pairs.attrs['source']}: rows without a label ({dropped:,}) were left out.")
    if tokens.truncated:
        notice(f"Rows over the model's {limit:,} tokens ({tokens.truncated:,}) were truncated.")
    predictions = predict_tokens(classifier, pairs, tokens, f"{name} on {pairs.attrs['source']}")
    predictions.dropped = dropped
    return predictions


@torch.inference_mode()
def predict_tokens(model: Any, pairs: pd.DataFrame, tokens: Tokens, source: str) -> Predictions:
    """Always in float32: half precision would round confidences near 1 to a few values."""
    model.eval()
    budget = CPU_BATCH_TOKENS if model.device.type == "cpu" else GPU_BATCH_TOKENS
    order, outputs = [], []
    with progress_bar(source, len(pairs), "row") as bar:
        for rows in batches_by_length(tokens.lengths, budget):
            layout = pad(tokens, rows)
            layout = layout._replace(places=send(layout.places, model.device))
            outputs.append(pair_logits(model, tokens, layout))
            order += rows
            bar.update(len(rows))
    logits = torch.cat(outputs).cpu().numpy()[np.argsort(order)]
    logits = logits[:, [class_order(model).index(name) for name in CLASSES]]
    classes: Sequence[str] = CLASSES
    if (pairs["label"] == NON_ENTAILMENT).any():
        # The higher of the two, so that the arg-max is taken before they are merged.
        logits = np.column_stack([logits[:, 0], logits[:, 1:].max(axis=1)])
        classes = (CLASSES[0], NON_ENTAILMENT)
    return Predictions(
        logits,
        pairs["label"],
        classes,
        premises=pairs["premise"],
        hypotheses=pairs["hypothesis"],
        source=source,
    )


def batches_by_length(lengths: np.ndarray, budget: int) -> Iterator[list[int]]:
    """Rows of like length together, longest first, so that a lack of memory shows at once."""
    order = np.argsort(-lengths, kind="stable").tolist()
    start = 0
    while start < len(order):
        size = max(1, budget // int(lengths[order[start]]))
        yield order[start : start + size]
        start += size
