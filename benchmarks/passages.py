"""Can word overlap pick the passage of a long premise that an NLI model should read?

python -m benchmarks.passages [--rows 100]

Each SNLI test premise is set among 60 other sentences. A way of picking passes if, with both
kinds of filler, its accuracy is within 10 points of the short premise's and of its own confidence.
"""

import argparse
import math
from collections import Counter
from itertools import product

import numpy as np
import pandas as pd

import pbcl
from pbcl.study.profiles import PUBLISHED
from pbcl.weighting import words

FILLER_SENTENCES, TOLERANCE = 60, 0.10
MADE_UP = [
    f"The {thing} of the {place} was {fate} in {year}."
    for thing, place, fate, year in product(
        ["census", "charter", "budget", "archive", "tariff", "survey"],
        ["province", "harbour", "treasury", "academy", "district"],
        ["revised", "abolished", "published", "audited"],
        range(1850, 1950, 9),
    )
]


def by_overlap(sentences: list[str], hypothesis: str) -> list[float]:
    return [pbcl.overlap(sentence, hypothesis) for sentence in sentences]


def by_rare_words(sentences: list[str], hypothesis: str) -> list[float]:
    """Each shared word counts by its inverse document frequency among the sentences."""
    counts = Counter(word for sentence in sentences for word in words(sentence))
    shared = (words(sentence) & words(hypothesis) for sentence in sentences)
    return [sum(math.log(len(sentences) / counts[word]) for word in one) for one in shared]


PICKERS = {
    "best sentence by overlap": (by_overlap, 1),
    "best sentence by rare words": (by_rare_words, 1),
    "best three by rare words": (by_rare_words, 3),
}


def measured(pairs: pd.DataFrame) -> dict[str, float]:
    rows = pbcl.predict(PUBLISHED, pairs)
    return {"accuracy": rows.correct.mean(), "confidence": rows.confidence.mean()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100, help="of each class")
    options, rng = parser.parse_args(), np.random.default_rng(0)
    test = pbcl.load_pairs("snli-test")
    pairs = test.groupby("label").sample(options.rows, random_state=0).reset_index(drop=True)
    captions = sorted(set(test["premise"]) - set(pairs["premise"]))

    alone = measured(pairs)
    results = [{"filler": "none", "passage": "the premise", "found": 1.0, **alone}]
    for filler, pool in {"made up": MADE_UP, "captions": captions}.items():
        sources = [
            rng.permutation([premise, *rng.choice(pool, FILLER_SENTENCES, replace=False)]).tolist()
            for premise in pairs["premise"]
        ]
        for name, (rate, count) in PICKERS.items():
            passages = []
            for sentences, hypothesis in zip(sources, pairs["hypothesis"], strict=True):
                best = np.argsort(-np.array(rate(sentences, hypothesis)), kind="stable")[:count]
                passages.append(" ".join(sentences[place] for place in sorted(best)))
            found = np.mean(list(map(str.__contains__, passages, pairs["premise"])))
            scores = measured(pairs.assign(premise=passages))
            results.append({"filler": filler, "passage": name, "found": found, **scores})
    table = pd.DataFrame(results)
    needed = table["confidence"].clip(lower=alone["accuracy"]) - TOLERANCE
    print(table.assign(passes=table["accuracy"] >= needed).round(3).to_string(index=False))


if __name__ == "__main__":
    main()
