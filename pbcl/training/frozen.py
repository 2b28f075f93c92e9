"""Training only a classifier's head, on encoder outputs that are computed once."""

import copy
import hashlib
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch

from pbcl.errors import InputError, notice, option
from pbcl.support.atomic import atomically
from pbcl.support.progress import progress_bar
from pbcl.training.devices import send
from pbcl.training.models import class_order
from pbcl.training.network import logits_by_batch
from pbcl.training.tokens import Tokens

# The modules after the encoder, in order. They read only the first token.
HEADS = {
    "bert": ("bert.pooler", "dropout", "classifier"),
    "electra": ("classifier",),
    "roberta": ("classifier",),
    "xlm-roberta": ("classifier",),
    "deberta": ("pooler", "dropout", "classifier"),
    "deberta-v2": ("pooler", "dropout", "classifier"),
}
ROWS_PER_FILE = 1000  # what an interruption can lose


def head_of(model: Any) -> torch.nn.Sequential:
    """The model's own modules, not copies."""
    if (kind := model.config.model_type) not in HEADS:
        raise InputError(
            f"A {kind} model cannot be frozen; BERT, ELECTRA, RoBERTa and DeBERTa classifiers "
            f"can. Run it without {option('frozen')}."
        )
    return torch.nn.Sequential(*map(model.get_submodule, HEADS[kind]))


def load_head(head: torch.nn.Module, file: Path) -> None:
    try:
        head.load_state_dict(safetensors.torch.load_file(file))
    except (safetensors.SafetensorError, RuntimeError):
        raise InputError(f"{file} is damaged. Delete {file.parent}, and run again.") from None


class Head:
    """A copy of a model's head, joined to the encodings of a data set."""

    def __init__(self, model: Any, encodings: torch.Tensor) -> None:
        self.module, self.encodings = copy.deepcopy(head_of(model)).train(), encodings
        self.device, self.classes = model.device, class_order(model)
        self.weights = dict(self.module.named_parameters())

    def logits(self, rows: np.ndarray) -> torch.Tensor:
        return self.module(self.encodings[send(torch.from_numpy(rows), self.device), None])

    @torch.inference_mode()
    def all_logits(self) -> np.ndarray:
        return self.module.eval()(self.encodings[:, None]).cpu().numpy()

    def save(self, file: Path) -> None:
        weights = {name: weight.detach().contiguous() for name, weight in self.weights.items()}
        with atomically(file) as draft:
            draft.write_bytes(safetensors.torch.save(weights))


class Encoder:
    """The first token's last hidden state for any row, kept in `folder` under its tokens' hash."""

    def __init__(self, model: Any, folder: Path, fast: bool = True) -> None:
        self.model, self.folder, self.fast = model, folder, fast
        self.known: dict[int, np.ndarray] = {}
        for file in sorted(folder.glob("[!.]*.npz")):
            try:
                # Given a path, numpy leaves a damaged file open, and Windows cannot delete that.
                with file.open("rb") as opened, np.load(opened) as stored:
                    self.known.update(zip(stored["keys"].tolist(), stored["states"], strict=True))
            except (zipfile.BadZipFile, EOFError, ValueError):
                notice(f"{file} is damaged, so its rows are encoded again.")
                file.unlink()

    def __call__(self, tokens: Tokens, name: str) -> torch.Tensor:
        keys = _keys(tokens)
        new = {key: row for row, key in enumerate(keys) if key not in self.known}
        if new:
            rows = np.array(sorted(new.values(), key=lambda row: -tokens.lengths[row]))
            with progress_bar(f"Encoding {name}", len(rows), "row") as bar:
                for some in np.split(rows, range(ROWS_PER_FILE, len(rows), ROWS_PER_FILE)):
                    self._add([keys[row] for row in some], self._encode(tokens.subset(some), bar))
        return torch.from_numpy(np.stack([self.known[key] for key in keys])).to(self.model.device)

    def _encode(self, tokens: Tokens, bar: Any) -> np.ndarray:
        order, states = [], []

        def keep(_: torch.nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
            states.append(inputs[0][:, 0].clone())

        with head_of(self.model)[0].register_forward_pre_hook(keep):
            for rows, _ in logits_by_batch(self.model, tokens, self.fast):
                order.append(rows)
                bar.update(len(rows))
        return torch.cat(states).cpu().numpy()[np.argsort(np.concatenate(order))]

    def _add(self, keys: list[int], states: np.ndarray) -> None:
        with atomically(self.folder / f"{keys[0]:016x}.npz") as draft, draft.open("wb") as file:
            np.savez(file, keys=np.array(keys, dtype=np.uint64), states=states)
        self.known.update(zip(keys, states, strict=True))


def _keys(tokens: Tokens) -> list[int]:
    ids = tokens.ids
    rows = (ids[start : start + n] for start, n in zip(tokens.starts, tokens.lengths, strict=True))
    return [int.from_bytes(hashlib.blake2b(row.tobytes(), digest_size=8).digest()) for row in rows]
