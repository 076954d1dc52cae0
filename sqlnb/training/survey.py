"""A look at the data before counting: identifiers, codes, and how many levels to expect."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

from sqlnb.drivers import fetch
from sqlnb.sources import probes as queries
from sqlnb.syntax import Column, Engine, Family, Source, Sql
from sqlnb.syntax.trees import in_batches
from sqlnb.training.columns import Draft

SAMPLE_ROWS = 4_096
MANY_LEVELS = "an identifier or free text"
ROW_NUMBERS = "row numbers"
_IDENTIFIER_ROWS = 100
_COLUMNS_A_QUERY = 200
_CODE_NAME = re.compile(
    r"(?i:(^|[\W_])(id|code|zip|zipcode|postcode|type|category))$|[a-z](Id|ID)$"
)
_Pairs: TypeAlias = tuple[int, dict[Column, tuple[int, int]]]


@dataclass(frozen=True)
class Survey:
    sample_rows: int
    levels: dict[str, int]  # in the sample
    identifiers: dict[str, str]  # column: which sort it is
    codes: list[str]
    counted: dict[Column, tuple[int, int]]  # the suspects' values and levels, over all rows


def has_many_levels(rows: float, values: float, levels: float) -> bool:
    return rows >= _IDENTIFIER_ROWS and levels > values / 2


async def survey(draft: Draft, engine: Engine) -> Survey:
    """The sample only picks suspects. Whether a column is left out is decided on every row."""
    source = draft.source
    sampled = {f.name for f in draft.spec.lookups if not f.bins}
    sampled |= {f.name for f in draft.spec.curves if f.family is Family.INTEGER}
    features = [column for column in source.columns if column.name in sampled]
    sample = partial(queries.sample_levels, source, rows=SAMPLE_ROWS, engine=engine)
    targets = [draft.spec.target] if source.find(draft.spec.target.name) else []
    rows, seen = await _pairs_by_column(sample, [*targets, *features])
    unnamed = [column for column in features if column.name in draft.unnamed]
    integers = [column for column in unnamed if column.family is Family.INTEGER]

    suspects = [c for c in unnamed if c.family is Family.TEXT and has_many_levels(rows, *seen[c])]
    unique = [c for c in integers if seen[c][1] == seen[c][0] >= _IDENTIFIER_ROWS]
    total, spans = await find_ranges(source, unique)
    # A filter or a split leaves gaps in row numbers, but no measurement is both dense and unique.
    widths = {column: greatest - least for column, (least, greatest) in spans.items()}
    suspects += [column for column, width in widths.items() if width < 2 * total]
    total, exact = await count_levels(source, suspects, engine)
    identifiers = {}
    for column, (values, levels) in exact.items():
        if column.family is Family.TEXT and has_many_levels(total, values, levels):
            identifiers[column.name] = MANY_LEVELS
        elif column in widths and levels == values and widths[column] < 2 * values:
            identifiers[column.name] = ROW_NUMBERS

    codes = [c.name for c in integers if c.name not in identifiers and _is_code(c.name, *seen[c])]
    return Survey(
        rows, {c.name: levels for c, (_, levels) in seen.items()}, identifiers, codes, exact
    )


def _is_code(name: str, values: int, levels: int) -> bool:
    return bool(_CODE_NAME.search(name)) or (2 <= levels <= 10 and values >= 3 * levels)


async def count_levels(source: Source, columns: Sequence[Column], engine: Engine) -> _Pairs:
    """The number of rows, and each column's values and distinct values."""
    return await _pairs_by_column(partial(queries.levels, source, engine=engine), columns)


async def find_ranges(source: Source, columns: Sequence[Column]) -> _Pairs:
    """The number of rows, and each column's least and greatest whole number."""
    return await _pairs_by_column(partial(queries.ranges, source), columns)


async def _pairs_by_column(
    query: Callable[[Sequence[Column]], Sql], columns: Sequence[Column]
) -> _Pairs:
    rows, found = 0, dict[Column, tuple[int, int]]()
    for batch in in_batches(columns, _COLUMNS_A_QUERY):
        rows, *numbers = (int(number or 0) for number in (await fetch(query(batch)))[0])
        found |= dict(zip(batch, zip(numbers[::2], numbers[1::2], strict=True), strict=True))
    return rows, found
