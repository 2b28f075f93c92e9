"""Small models and batches for the tests of a training step."""

import numpy as np
import torch

import pbcl
from pbcl.training import loop, models
from pbcl.training.batches import Batch
from pbcl.training.network import WholeModel
from pbcl.training.tokens import tokenize
from tests.helpers import DEBERTA, both_texts, small_model

CPU = torch.device("cpu")
PAIRS = pbcl.load_pairs("sample-train").head(90)
TOKENIZER = models.load_tokenizer("tiny")
TOKENS = tokenize(TOKENIZER, both_texts(PAIRS), 128)
BATCHES = [np.arange(start, start + size) for start, size in [(0, 30), (30, 24), (3, 30)] * 3]
KINDS = {
    "bert": {},
    "electra": {"embedding_size": 8},
    "roberta": {},
    "deberta-v2": DEBERTA,
    "distilbert": {"hidden_dim": 32},
}


def model_of(kind):
    torch.manual_seed(0)
    return small_model(kind, len(TOKENIZER), **KINDS[kind])


def plain_logits(model, rows):
    pairs = PAIRS.iloc[rows]
    texts = pairs["premise"].tolist(), pairs["hypothesis"].tolist()
    return model(**TOKENIZER(*texts, padding=True, return_tensors="pt")).logits


def batch_of(rows):
    pairs = PAIRS.iloc[rows]
    return Batch(rows, torch.tensor(rows) % 3, pbcl.pair_weights(*(pairs[c] for c in pairs)))


def step_on(model, fast=True, **options):
    training = model.training
    step = loop.Step(WholeModel(model, TOKENS, fast), pbcl.BundleLoss(), **options)
    model.train(training)
    return step


def losses(model, wrap=lambda step: step, **options):
    step = step_on(model, **options)
    update = wrap(step)
    figures = torch.stack([update(batch_of(rows), 1e-3) for rows in BATCHES])
    step.network.finish()
    return figures


def trained(*arguments):
    """The log of a stage that takes turns with no other."""
    steps = loop.train(*arguments)
    while True:
        try:
            next(steps)
        except StopIteration as end:
            return end.value
