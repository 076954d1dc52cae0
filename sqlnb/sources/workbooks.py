"""A workbook's sheet, as the CSV file that it would be saved as."""

import csv
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sqlnb.display import plain
from sqlnb.errors import SqlnbError, listing, needing, suggestion


@contextmanager
def as_csv(paths: list[str], sheet: str | None) -> Iterator[list[str]]:
    with TemporaryDirectory(prefix="sqlnb_") as folder:
        copies = [str(Path(folder, f"{i}.csv")) for i in range(len(paths))]
        for path, copy in zip(paths, copies, strict=True):
            with open(copy, "w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows(map(_spelt, row) for row in _rows(path, sheet))
        yield copies


def _rows(path: str, sheet: str | None) -> list[list[Any]]:
    with needing("python-calamine", extra="excel"):
        from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            names = book.sheet_names
            if sheet is None:
                filled = [name for name in names if book.get_sheet_by_name(name).height]
                if len(filled) > 1:
                    raise SqlnbError(
                        f"{path!r} has the sheets {listing(filled)}; name one as `sheet`."
                    )
                sheet = (filled or names)[0]
            if sheet not in names:
                raise SqlnbError(f"{path!r} has no sheet {sheet!r}. {suggestion(sheet, names)}")
            rows: list[list[Any]] = book.get_sheet_by_name(sheet).to_python(skip_empty_area=False)
            return rows
    except (CalamineError, OSError) as error:
        raise SqlnbError(f"Cannot read the workbook {path!r} ({error}); save it again.") from error


def _spelt(value: Any) -> str:
    # A workbook has no integers, and no dates without a time.
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    is_date = isinstance(value, datetime) and value.time() == time()
    return plain(value.date() if is_date else value)
