from statistics import mean


def _right(hits):
    blocks = []
    for hit in hits:
        block = [hit]
        while blocks and mean(block) < mean(blocks[-1]):
            block = blocks.pop() + block
        blocks.append(block)
    return [mean(block) for block in blocks for _ in block]


def _draw(rng):
    return (rng.integers(2, size=rng.integers(2, 10)).tolist(),)


def _pool(hits, again=True, weighted=True, by_row=True):
    blocks = []
    for level in hits:
        rows = 1
        while blocks and level < blocks[-1][0]:
            before, more = blocks.pop()
            share = rows / (rows + more) if weighted else 0.5
            level, rows = share * level + (1 - share) * before, rows + more
            if not again:
                break
        blocks.append((level, rows))
    return [
        level for level, rows in blocks for _ in range(rows if by_row else 1)
    ]


book.exercise(
    "pool_violators",
    cases=[
        (([0, 1, 0, 1],), [0, 0.5, 0.5, 1]),
        (([1, 1, 0],), [2 / 3] * 3),
        (([0, 1, 0, 0, 1, 1, 0, 1],), [0, *[1 / 3] * 3, *[2 / 3] * 3, 1]),
    ],
    solution=_right,
    draw=_draw,
    hints={
        "Give every row its block's mean. You have one value a block.": (
            lambda hits: _pool(hits, by_row=False)
        ),
        "Do not sort: the rows keep their order, and blocks are averaged.": (
            sorted
        ),
        "After pooling, compare the new block with the one before it again.": (
            lambda hits: _pool(hits, again=False)
        ),
        "A pooled mean weights each block by its rows.": (
            lambda hits: _pool(hits, weighted=False)
        ),
    },
)
