"""Many numbers and names as a few long strings, which the database takes apart.

A literal for each would cost more to generate and parse than the query costs to run.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import ArrayLike

from sqlnb.counting.statistics import together
from sqlnb.drivers import Workspace
from sqlnb.syntax import Engine, Sql, Template
from sqlnb.syntax.reshape import constant_rows
from sqlnb.syntax.trees import integer, named, ref, text
from sqlnb.training.arrays import Array

# Whole numbers add up to the same sum in any order, which makes training exactly repeatable.
# A power of ten leaves a stored weight six decimals.
WEIGHT_SCALE = 1e6
# Some engines read a string from its start for each SUBSTRING.
_DIGITS_A_STRING = 1_024
# ClickHouse takes 256 KiB in a statement, and Trino a million characters.
_BYTES_A_STATEMENT = 150_000

_RECORDS = Template("""
    SELECT p.first_place + s.slot AS place, :columns
    FROM :packed AS p CROSS JOIN :slots AS s WHERE s.slot < p.records
""")
_NUMBER = Template("""
    CAST(SUBSTRING(p.digits, CAST(s.slot * :stride + :first AS INT), :width) AS BIGINT) + :least
""")
_NAME = Template("CASE WHEN :length >= 0 THEN :name END")
_SMALL = Template("CAST(:x AS INT)")


def whole(weights: Array) -> Array:
    """Weights in units of 1 / `WEIGHT_SCALE`."""
    return np.rint(weights * WEIGHT_SCALE)


def packed_rows(
    workspace: Workspace,
    engine: Engine,
    numbers: Mapping[str, ArrayLike],
    names: Sequence[str | None] = (),
) -> Sql:
    """A relation of `place`, from 1, these columns of whole numbers, and `name` if any is given.
    What is too long for one statement goes into work tables.
    """
    columns = {key: np.asarray(column, np.int64) for key, column in numbers.items()}
    sizes = {key: len(str(np.ptp(column))) for key, column in columns.items()}
    count = len(next(iter(columns.values())))
    slots = max(1, min(count, _DIGITS_A_STRING // sum(sizes.values())))
    starts = range(0, count, slots)
    if names:
        # The first character of each string is padding, so that no string is empty.
        runs = ([len(name or "") for name in names[i : i + slots]] for i in starts)
        columns["offset"] = np.array([x for run in runs for x in accumulate(run[:-1], initial=2)])
        columns["length"] = np.array([-1 if name is None else len(name) for name in names])
        sizes |= {key: len(str(np.ptp(columns[key]))) for key in ("offset", "length")}

    stride, firsts = sum(sizes.values()), accumulate(sizes.values(), initial=1)
    values = {
        key: _NUMBER(
            stride=integer(stride),
            first=integer(first),
            width=integer(sizes[key]),
            least=integer(int(columns[key].min())),
        )
        for key, first in zip(columns, firsts, strict=False)
    }
    if names:
        start, length = (_SMALL(x=values.pop(key)) for key in ("offset", "length"))
        name = engine.substring(x=ref("p", "names"), start=start, length=length)
        values["name"] = engine.exact(x=_NAME(length=length, name=name))

    # Spark may cast a slot's digits before it tests the slot, so the last string is filled up.
    digits = _digits(columns.values(), sizes.values()).ljust(len(starts) * slots * stride, "0")
    strings = [
        {
            "first_place": integer(i + 1),
            "records": integer(min(slots, count - i)),
            "digits": text(digits[i * stride : (i + slots) * stride]),
            "names": text("." + "".join(filter(None, names[i : i + slots]))),
        }
        for i in starts
    ]
    parts = [
        _RECORDS(
            columns=[named(value, key) for key, value in values.items()],
            packed=constant_rows(batch, engine),
            slots=constant_rows([{"slot": integer(i)} for i in range(slots)], engine),
        )
        for batch in _by_statement(strings)
    ]
    return parts[0] if len(parts) == 1 else together([workspace.save(part) for part in parts])


def _digits(columns: Iterable[ArrayLike], sizes: Iterable[int]) -> str:
    """Row by row, each number less the least in its column, in a fixed number of digits."""
    each = [
        np.subtract(column, np.min(column))[:, None] // 10 ** np.arange(size)[::-1] % 10
        for column, size in zip(columns, sizes, strict=True)
    ]
    return bytes((np.hstack(each) + ord("0")).astype(np.uint8, order="C")).decode()


def _by_statement(strings: Sequence[dict[str, Sql]]) -> Iterator[list[dict[str, Sql]]]:
    batch, filled = list[dict[str, Sql]](), 0
    for row in strings:
        size = sum(len(literal.name.encode()) for literal in row.values())
        if batch and filled + size > _BYTES_A_STATEMENT:
            yield batch
            batch, filled = [], 0
        batch.append(row)
        filled += size
    yield batch
