"""Values and tables as plain text that is safe to print."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

from rich.cells import cell_len

_LONGEST_CELL = 60


def printable(text: str) -> str:
    """Control characters spelt out, so that data cannot drive the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def cell(value: Any) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.0f}" if 1e6 <= abs(value) < 1e15 else f"{value:.6g}"
    shown = printable(str(value))
    return shown if len(shown) <= _LONGEST_CELL else shown[: _LONGEST_CELL - 3] + "..."


def table(
    header: Sequence[str],
    rows: Iterable[Sequence[Any]],
    *,
    width: int | None = None,
    labels: int = 0,
    right: bool = False,
) -> str:
    """Aligned columns, numbers (or with `right`, all but the labels) to the right.

    Columns that do not fit in `width` go on in a block below, after the first `labels` again.
    """
    columns = []
    for i, (name, *values) in enumerate(zip(header, *rows, strict=True)):
        cells = [printable(name), *map(cell, values)]
        size = max(map(cell_len, cells))
        is_number = any(type(value) in (int, float, Decimal) for value in values)
        to_right = i >= labels and (right or is_number)
        gaps = [" " * (size - cell_len(text)) for text in cells]
        columns.append([g + c if to_right else c + g for c, g in zip(cells, gaps, strict=True)])

    blocks = [columns[: labels + 1]]
    for column in columns[labels + 1 :]:
        if width and sum(cell_len(c[0]) + 2 for c in (*blocks[-1], column)) - 2 > width:
            blocks.append(columns[:labels])
        blocks[-1].append(column)
    return "\n\n".join(
        "\n".join("  ".join(line).rstrip() for line in zip(*block, strict=True)) for block in blocks
    )
