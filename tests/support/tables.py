"""Seeded random tables."""

import random


def mixed(seed, rows=60, numbers=2, texts=2, classes=3, missing=0.1):
    """Columns x0.., c0.. and y, each feature leaning on the class, with some NULLs."""
    rng = random.Random(seed)
    labels = [i % classes for i in range(3 * classes)]
    labels += [
        min(rng.randrange(classes), rng.randrange(classes)) for _ in range(rows - len(labels))
    ]

    def column(value):
        return [None if i and rng.random() < missing else value(k) for i, k in enumerate(labels)]

    table = {f"x{j}": column(lambda k: rng.gauss(k % 5 * 0.3, 1)) for j in range(numbers)}
    table |= {f"c{j}": column(lambda k: "abcdef"[rng.randrange(4) + k % 2]) for j in range(texts)}
    return table | {"y": [f"k{k:03}" for k in labels]}


def features(table):
    return {name: values for name, values in table.items() if name != "y"}


def numbers(table):
    return [name for name in table if name.startswith("x")]


def rows_of(table, start, stop=None):
    return {name: values[start:stop] for name, values in table.items()}


def stacked(*tables):
    return {name: [value for table in tables for value in table[name]] for name in tables[0]}
