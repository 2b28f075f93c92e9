import pytest

from pbcl.errors import InputError
from pbcl.teaching.notebook_code import digest

CELLS = """
import functools
import torch
from torch.nn.functional import cross_entropy

RATE, WORDS, TABLE, logits = 0.1, {"no", "not"}, torch.tensor([1.0, 2.0]), "unrelated"

@functools.cache
def countdown(n, step=1):
    return n and countdown(n - step)  # calls itself

class Loss(torch.nn.Module):
    scale = 2

    def __init__(self, margin):
        super().__init__()
        self.margin = margin

    @staticmethod
    def floor():
        return 0.25

    def forward(self, output):
        return cross_entropy(output.logits, TABLE) * 3

def scaled(factor):
    return lambda x: factor * x

loss, twice = Loss(0.5), scaled(7)

def train():
    return [RATE * countdown(len(WORDS)) for _ in twice(loss)]
"""


def digest_of(cells):
    scope = {"__name__": "__main__"}
    exec(cells, scope)
    return digest(scope["train"])


@pytest.mark.parametrize(
    "edit",
    [
        ("0.1", "0.2"),
        ('"not"', '"never"'),
        ("2.0]", "2.5]"),
        ("step=1", "step=2"),
        ("n - step", "n + step"),
        ("scale = 2", "scale = 3"),
        ("0.25", "0.75"),
        ("* 3", "* 4"),
        ("Loss(0.5)", "Loss(1.5)"),
        ("scaled(7)", "scaled(8)"),
        ("import cross_entropy", "import nll_loss as cross_entropy"),
    ],
)
def test_an_edit_to_anything_that_the_function_uses_shows(edit):
    assert digest_of(CELLS.replace(*edit)) != digest_of(CELLS)


@pytest.mark.parametrize(
    "edit", [("# calls itself", "\n    # a note"), ('"unrelated"', "5"), ("\n\n", "\n\n\n")]
)
def test_comments_and_other_variables_do_not(edit):
    assert digest_of(CELLS.replace(*edit)) == digest_of(CELLS)


def test_what_cannot_be_compared_is_refused():
    with pytest.raises(InputError, match="generator.*inside the function"):
        digest_of(CELLS + "RATE = (x for x in WORDS)")
