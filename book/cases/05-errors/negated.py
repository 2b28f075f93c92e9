import re


def _right(hypothesis, label):
    if label != "entailment" or re.search(r"\bnot\b", hypothesis):
        return None
    text, found = re.subn(r"\b(is|are)\b", r"\1 not", hypothesis, count=1)
    return (text, "contradiction") if found else None


def _draw(rng):
    subject = rng.choice(["A dog", "This pair", "Another parent", "A knot"])
    verb = rng.choice(["is", "are", "is not", "stays"])
    end = rng.choice(["here", "where it is dry", "bare"])
    label = rng.choice(
        ["entailment", "neutral", "contradiction"], p=[0.8, 0.1, 0.1]
    )
    return f"{subject} {verb} {end}.", str(label)


def _slip(verb=r"\b(is|are)\b", count=1, negation=r"\bnot\b"):
    def negate(hypothesis, label):
        text, found = re.subn(verb, r"\1 not", hypothesis, count=count)
        skip = label != "entailment" or re.search(negation, hypothesis)
        return (text, "contradiction") if found and not skip else None

    return negate


book.exercise(
    "negated",
    cases=[
        (
            ("A dog is wet.", "entailment"),
            ("A dog is not wet.", "contradiction"),
        ),
        (
            ("This pair are here.", "entailment"),
            ("This pair are not here.", "contradiction"),
        ),
        (
            ("He is sure it is on.", "entailment"),
            ("He is not sure it is on.", "contradiction"),
        ),
        (("A dog is old.", "neutral"), None),
        (("A dog is not dry.", "entailment"), None),
        (("A dog swims.", "entailment"), None),
    ],
    solution=_right,
    draw=_draw,
    hints={
        "The label changes too.": (
            lambda text, label: (new := _right(text, label)) and (new[0], label)
        ),
        "Return the new label with the sentence.": (
            lambda *given: (new := _right(*given)) and new[0]
        ),
        "Match whole words: 'This' has an 'is' in it.": _slip(verb="(is|are)"),
        "Match whole words: 'Another' has a 'not' in it.": (
            _slip(negation="not")
        ),
        "Negate only the first.": _slip(count=0),
        "Leave negated sentences alone.": _slip(negation="^$"),
        "Only an entailed hypothesis becomes a contradiction. Skip the others.": (
            lambda text, label: _right(text, "entailment")
        ),
    },
)
