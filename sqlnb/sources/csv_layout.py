"""Where a CSV file's header and fields are. Every field is read as text."""

import csv
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field

from sqlglot import exp

from sqlnb.drivers import Runner
from sqlnb.errors import SqlnbError, as_list
from sqlnb.limits import MAX_FILE_COLUMNS
from sqlnb.sources.decoding import native_name
from sqlnb.sources.written_dates import ORDERS
from sqlnb.syntax import Column, Sql, Template
from sqlnb.syntax.trees import any_of, integer, ref, text, text_struct

_DELIMITERS = ("\t", ";", "|", ",")
NO_HEADER = "There seems to be no header line; if so, give the columns' `names`."
_HEAD = Template(
    """
    SELECT COALESCE(line, '')
    FROM READ_CSV(:path, columns = {'line': 'VARCHAR'}, auto_detect = FALSE, header = FALSE,
                  delim = CHR(31), quote = '', escape = '', encoding = :encoding, skip = :skip,
                  strict_mode = FALSE, hive_partitioning = FALSE)
    LIMIT 50
    """,
    "duckdb",
)
# DuckDB's own guesses drop rows and change values in silence, so nothing is left to them.
_READ = Template(
    """
    SELECT * FROM READ_CSV(
        [:paths], columns = :columns, auto_detect = FALSE, header = :has_header, delim = :delimiter,
        quote = :quote, escape = :quote, encoding = :encoding, skip = :skip, nullstr = [:missing],
        strict_mode = TRUE, hive_partitioning = FALSE
    ) AS f
    WHERE :not_blank
    """,
    "duckdb",
)
_IS_FILLED = Template(
    ":field IS NOT NULL AND (NOT STARTS_WITH(:field, ' ') OR TRIM(:field) <> '')", "duckdb"
)


@dataclass(frozen=True)
class Csv:
    """A file, with what cannot be told from the file itself."""

    path: str | os.PathLike[str]
    delimiter: str | None = None
    decimal: str | None = None  # "." or ","
    encoding: str = "utf-8"
    skip: int | None = None  # lines above the header
    na: Sequence[str] = ()  # more ways of writing a missing value, in any column
    sheet: str | None = None  # of a workbook
    _: KW_ONLY
    names: Sequence[str] | None = None  # of the columns, in a file with no header
    quotes: bool = True  # False if " is a character like any other
    date_order: str | None = None  # "dmy", "mdy" or "ymd", where 01/02/03 could be any

    def __post_init__(self) -> None:
        if self.delimiter is not None and len(self.delimiter) != 1:
            raise SqlnbError(f"`delimiter` must be one character, not {self.delimiter!r}.")
        if self.decimal not in (None, ".", ","):
            raise SqlnbError(f"`decimal` must be '.' or ',', not {self.decimal!r}.")
        if self.date_order not in (None, *ORDERS):
            raise SqlnbError(f"`date_order` must be dmy, mdy or ymd, not {self.date_order!r}.")
        if isinstance(self.names, str):
            raise SqlnbError("`names` must be a list, with a name for each column.")
        native_name(self.encoding)

    @property
    def missing(self) -> list[Sql]:
        return [text(marker) for marker in as_list(self.na)]


@dataclass(frozen=True)
class RawRows:
    """A file's rows before their types are judged."""

    query: Sql  # its columns are c0, c1 ...
    names: tuple[str, ...]  # '' where the header gives none
    head: Sequence[Sequence[str]]  # the first few
    delimiter: str = ","
    padded: bool = False  # a space follows each delimiter
    seems_headless: bool = False
    # By position, the columns whose type the file itself states. All others are text so far.
    declared: Mapping[int, Column] = field(default_factory=dict)

    def is_text(self, i: int) -> bool:
        return i not in self.declared or self.declared[i].sql_type is None


def read_as_text(runner: Runner, paths: Sequence[str], options: Csv, title: str) -> RawRows:
    delimiter, skip, header, head = _layout(runner, paths[0], options, title)
    for path in paths[1:]:
        if _layout(runner, path, options, title)[:3] != (delimiter, skip, header):
            raise SqlnbError(f"{path!r} and {paths[0]!r} have different headers; make them agree.")
    if len(header) > MAX_FILE_COLUMNS:
        raise SqlnbError(
            f"{title} has {len(header):,} columns, and the limit is {MAX_FILE_COLUMNS:,}; "
            "save it with fewer."
        )
    names = tuple(name.strip() for name in header)
    seems_headless = options.names is None and _is_like_rows(names, head)
    repeats = Counter(name.lower() for name in names if name)
    if twice := [name for name in names if repeats[name.lower()] > 1]:
        raise SqlnbError(
            f"{title} has more than one column named {twice[0]!r}"
            + (f". {NO_HEADER}" if seems_headless else "; rename one.")
        )
    fields = [f"c{i}" for i in range(len(names))]
    query = _READ(
        paths=[text(path) for path in paths],
        columns=text_struct(dict.fromkeys(fields, "VARCHAR")),
        has_header=exp.Boolean(this=options.names is None),
        quote=text('"' if options.quotes else ""),
        delimiter=text(delimiter),
        encoding=text(options.encoding),
        skip=integer(skip),
        missing=[text(""), *options.missing],
        not_blank=any_of([_IS_FILLED(field=ref("f", cell)) for cell in fields]),
    )
    padded = len(header) > 1 and all(name.startswith(" ") for name in header[1:])
    return RawRows(query, names, head, delimiter, padded, seems_headless)


def _is_like_rows(header: Sequence[str], head: Sequence[Sequence[str]]) -> bool:
    """Whether a name is a number, or comes again in its own column."""
    return any(
        re.fullmatch(r"-?\d*[.,]?\d+", name)
        or any(row[i].strip() == name for row in head if i < len(row))
        for i, name in enumerate(header)
        if name
    )


def _layout(
    runner: Runner, path: str, options: Csv, title: str
) -> tuple[str, int, list[str], list[list[str]]]:
    """The delimiter, the number of lines above the header, the header and the first rows."""
    query = _HEAD(path=text(path), encoding=text(options.encoding), skip=integer(options.skip or 0))
    lines = [line.replace("\r", " ") + "\n" for (line,) in runner.recall(query, runner.fetch)]
    # Split by the wrong delimiter, a whole line is one field.
    csv.field_size_limit(max(csv.field_size_limit(), sum(map(len, lines))))
    delimiter = options.delimiter or max(
        _DELIMITERS, key=lambda d: _regularity(lines, d, options.quotes)
    )
    rows = _split(lines, delimiter, options.quotes)
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        raise SqlnbError(f"{title} is empty.")
    if options.names is not None:
        head = [row for row in rows if "".join(row).strip()]
        return delimiter, options.skip or 0, _given_names(options.names, head[0], title), head
    # A title fills a cell or two, even when a spreadsheet pads it to the full width.
    above = next(i for i, n in enumerate(filled) if n > max(filled) / 2 or options.skip is not None)
    header = rows[above]
    head = [row for row in rows[above + 1 :] if "".join(row).strip()]
    if head and all(len(row) == len(header) + 1 for row in head):
        # R gives its row names no header; other programs end each row with a delimiter.
        header = ["", *header] if any(row[-1] for row in head) else [*header, ""]
    while head and not header[-1].strip() and any(len(row) < len(header) for row in head):
        header = header[:-1]  # a stray delimiter, which some rows lack
    return delimiter, (options.skip or 0) + above, header, head


def _given_names(names: Sequence[str], first: Sequence[str], title: str) -> list[str]:
    given = [str(name).strip() for name in names]
    if len(first) < len(given) or any(first[len(given) :]):
        raise SqlnbError(f"{title} has {len(first)} columns, and `names` has {len(given)}.")
    if given == [cell.strip() for cell in first]:
        raise SqlnbError(f"{title} has those names as its header; leave out `names`.")
    return given


def _split(lines: Sequence[str], delimiter: str, quotes: bool) -> list[list[str]]:
    try:
        return list(
            csv.reader(
                lines, delimiter=delimiter, quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
            )
        )
    except csv.Error as error:
        raise SqlnbError(f"The file cannot be read as CSV ({error}); check its format.") from error


def _regularity(lines: Sequence[str], delimiter: str, quotes: bool) -> tuple[int, bool]:
    """How many lines split into the commonest number of fields. A comma wins only a tie at 0."""
    widths = Counter(len(row) for row in _split(lines, delimiter, quotes) if len(row) > 1)
    agreeing = max(widths.values(), default=0)
    return agreeing, not agreeing and delimiter == ","
