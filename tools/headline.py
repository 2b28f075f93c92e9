"""Rewrite the README's headline figure and sentences from the main study."""

import re
from pathlib import Path

import pbcl

ROOT = Path(__file__).resolve().parent.parent
STUDY, FIGURE = "recorded-published", "book/_static/headline.png"
ARMS = ["batch-8", "control", "contrastive", "control+T"]
BLOCK = re.compile(r"(?s)(?<=<!-- headline: begin -->\n).*?(?=<!-- headline: end -->)")
TEXT = """![Reliability diagrams of {arms}]({figure})

On a published NLI model, the paper's loss lowers the calibration error (ECE) from {control:.3f} to {contrastive:.3f}.
One fitted temperature reaches {scaled:.3f}, with no training.
And `Trainer`'s defaults, batches of 8 with clipped gradients, raise it to {clipped:.3f}, which
[deleting the clipping](book/10-what-moved-it.ipynb) brings back to {unclipped:.3f}.
"""  # noqa: E501


def headline(study: pbcl.Run) -> str:
    ece = study.table("metrics", "test").groupby("arm")["ece"].mean()
    names = {"control+T": "scaled", "batch-8": "clipped", "batch-8-unclipped": "unclipped"}
    return TEXT.format(arms=", ".join(ARMS), figure=FIGURE, **ece.rename(names))


def main() -> None:
    study, readme = pbcl.load_run(STUDY), ROOT / "README.md"
    pbcl.plot_reliability(study.table("reliability", "test", ARMS)).savefig(ROOT / FIGURE, dpi=130)
    readme.write_text(BLOCK.sub(lambda _: headline(study), readme.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    main()
