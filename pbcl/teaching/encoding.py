"""An encoder's vectors for a chapter that trains heads on them."""

import hashlib
from typing import Any

import pandas as pd

from pbcl.study.store import runs_home


def encodings(model: Any, tokenizer: Any, pairs: pd.DataFrame) -> Any:
    """`last_hidden_state[:, :1]` of each pair, by the fast path, and kept on disk for next time."""
    # These need torch, which most chapters do without.
    from pbcl.training import frozen, models, tokens

    weights = hashlib.sha256()
    for weight in model.base_model.parameters():
        weights.update(weight.detach().cpu().contiguous().numpy())
    folder = runs_home() / "encodings" / weights.hexdigest()[:16]
    encoder = frozen.Encoder(model, folder)
    limit = models.token_limit(model.config, tokenizer)
    ids = tokens.tokenize(tokenizer, [pairs["premise"], pairs["hypothesis"]], limit)
    return encoder(ids, "the pairs")[:, None]
