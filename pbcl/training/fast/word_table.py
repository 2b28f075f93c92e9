"""Training only the vectors of the words that occur."""

import torch
from torch.nn import functional


class UsedWords(torch.nn.Module):
    """Stands in for a model's table of word vectors, and holds only those of `words`.

    Without weight decay, the vector of a word that no row has never moves. Such vectors are most
    of a small model, so the optimiser is spared most of its work.
    """

    def __init__(self, table: torch.Tensor, words: torch.Tensor) -> None:
        super().__init__()
        self.words = words.to(table.device)
        self.places = torch.zeros(len(table), dtype=torch.long, device=table.device)
        self.places[self.words] = torch.arange(len(words), device=table.device)
        self.weight = torch.nn.Parameter(table.detach()[self.words])

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        return functional.embedding(self.places[ids], self.weight)
