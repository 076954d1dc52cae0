"""The shapes of the values in each column of a file, counted in one scan."""

import re
from dataclasses import dataclass, field

from sqlglot import exp

from sqlnb.drivers import Runner
from sqlnb.sources import written_dates
from sqlnb.sources.csv_layout import RawRows
from sqlnb.sources.expected import Expected
from sqlnb.sources.tidying import ERROR_CELLS, PADDING, is_untidy
from sqlnb.syntax import Family, Sql, Template
from sqlnb.syntax.reshape import unpivot
from sqlnb.syntax.trees import all_of, case, integer, ref, text

# Only in a column that is not text: there, NA may be Namibia.
MISSING = r"(?i)|NA|N/A|Na[NT]|NULL|None|\\N|<NA>|\?|-|\.|" + "|".join(map(re.escape, ERROR_CELLS))
GAPS = " \u00a0\u202f'"
# A typeset minus sign, an accountant's brackets, or a minus at the end.
NEGATIVE = "^[(\u2212]([^)]*)[)]?$|^(.*)-$"
_SPACED = rf"[1-9]\d{{0,2}}(?:[{GAPS}]\d{{3}})+"


def _number(digits: str) -> str:
    size = rf"[$€£]?(?:{digits})(?:[eE][-+]?\d+)?(?: ?[%€])?"
    return f"[-+\u2212]?{size}|" + rf"\({size}\)|{size}-"


# A value has the first shape that fits it.
_SHAPES = {
    "integer": r"[-+]?(?:0|[1-9]\d{0,17})",
    "code": r"\d+",  # a leading zero, or too long for an integer: kept as typed
    "1.234": _number(r"[1-9]\d{0,2}\.\d{3}"),
    "1,234": _number(r"[1-9]\d{0,2},\d{3}"),
    "whole": _number(rf"\d+|{_SPACED}") + r"|[-+]?(?i:inf|infinity)",
    ".": _number(r"\d*\.\d+|\d+\.|[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?|" + _SPACED + r"\.\d+"),
    ",": _number(r"\d*,\d+|[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?|" + _SPACED + r",\d+"),
    "unit": r"-?\d+[.,]\d+ ?[A-Za-z°µ/]{1,6}",
    "missing": MISSING,
    "boolean": r"(?i)true|false",
    "answer": r"(?i)yes|no|[ynft]",  # kept as typed, unless a model needs true or false
    "date": r"\d{4}-\d\d-\d\d",
    "timestamp": r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?",
    "zoned": r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[-+]\d\d(?::\d\d)?)",
    "written date": written_dates.PATTERN,
}
_ISO_SHAPES = ("date", "timestamp", "zoned")
TIME_SHAPES = {*_ISO_SHAPES, "written date"}
# Most numbers are known by these, which are tried first to spare them the other shapes.
_COMMON = {".": r"-?(?:0|[1-9]\d*)\.(?:\d\d?|\d{4,})", "integer": r"0|-?[1-9]\d{0,17}"}
# As pandas writes whole numbers beside a NULL.
_POINT_ZERO = r"-?(?:0|[1-9]\d{0,17})[.,]0"
# What a column that only passes through may hold, and still be given a type.
_PLAIN = "|".join(
    [
        r"-?(?:0|[1-9]\d*)[.,]\d+|-?\d(?:\.\d+)?e[-+]\d\d|-?inf",
        r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?Z?)?",
        *(f"(?:{_SHAPES[shape]})" for shape in ("missing", "boolean")),
    ]
)

_FITS = Template("REGEXP_FULL_MATCH(:x, :pattern)", "duckdb")
_IS_REAL_TIME = Template(
    "TRY_CAST(TRIM(:x, :padding) AS TIMESTAMP) IS NOT NULL AND NOT CONTAINS(:x, '0000-')", "duckdb"
)
# A fraction that a double would round. Up to 15 digits, none does.
_IS_TOO_LONG = Template(
    """
    CASE WHEN STRLEN(:x) > 16 AND CONTAINS(:x, '.')
         THEN RTRIM(CAST(TRY_CAST(:x AS DOUBLE) AS TEXT), '0') <> RTRIM(TRIM(:x), '0') END
    """,
    "duckdb",
)
_COUNT = Template("SELECT COUNT(*) FROM :rows AS f")
_CENSUS = Template(
    """
    SELECT v.field, :shape AS shape, COUNT(*), TRIM(MIN(v.x)), COUNT(TRY_CAST(v.x AS DOUBLE)),
           MAX(STRLEN(v.x)), BOOL_OR(:is_untidy),
           BOOL_AND(CASE WHEN ENDS_WITH(v.x, '0') OR ENDS_WITH(v.x, ' ') THEN :is_whole
                         ELSE FALSE END)
    FROM :cells AS v
    WHERE v.x IS NOT NULL
    GROUP BY ALL
    """,
    "duckdb",
)


@dataclass
class ColumnShapes:
    """A column's values by shape: how many, one example, and the greatest length."""

    counts: dict[str, int] = field(default_factory=dict)
    examples: dict[str, str] = field(default_factory=dict)
    lengths: dict[str, int] = field(default_factory=dict)
    castable: set[str] = field(default_factory=set)  # the shapes that DuckDB reads as they stand
    whole: set[str] = field(default_factory=lambda: {"integer"})  # those of only 7 or 7.0

    @property
    def shapes(self) -> set[str]:
        return self.counts.keys() - {"missing"}


def census(
    runner: Runner, raw: RawRows, expected: Expected
) -> tuple[dict[int, ColumnShapes], set[int]]:
    """By position, the columns that may be more than text; and those that are untidy."""
    wanted = [expected.family(name) for name in raw.names]
    seen = {
        i: ColumnShapes()
        for i, family in enumerate(wanted)
        if family not in (Family.TEXT, Family.OTHER) and _is_worth_counting(raw, i, expected)
    }
    cells: dict[int, Sql] = {i: ref("w", f"c{i}") for i in seen}
    if not expected.families:
        # Of a text column, training needs to know only whether it is untidy.
        texts = {
            i: ref("w", f"c{i}") for i in range(len(wanted)) if i not in seen and raw.is_text(i)
        }
        cells |= {i: case([(is_untidy(x), text(" "))]) for i, x in texts.items()}
    untidy: set[int] = set()
    if not cells:
        if not raw.declared:
            runner.fetch(_COUNT(rows=raw.query))  # so that a line that cannot be read is met now
        return seen, untidy
    each = [{"field": integer(i), "x": x} for i, x in cells.items()]
    query = _CENSUS(
        shape=_shape([i for i in seen if expected.only_passes(raw.names[i])]),
        is_untidy=is_untidy(ref("v", "x")),
        is_whole=_fits(_POINT_ZERO),
        cells=unpivot(raw.query, [], each, runner.engine),
    )
    found = runner.recall(query, runner.fetch)
    for i, shape, count, example, castable, length, has_untidy, is_whole in found:
        if has_untidy:
            untidy.add(i)
        if column := seen.get(i):
            column.counts[shape], column.examples[shape] = count, example
            column.lengths[shape] = length
            if castable == count:
                column.castable.add(shape)
            if is_whole:
                column.whole.add(shape)
    return seen, untidy


def _is_worth_counting(raw: RawRows, i: int, expected: Expected) -> bool:
    """Judging by the first rows. What a file declares to be text can only turn out to be dates."""
    name, patterns = raw.names[i], list(_SHAPES.values())
    wanted = expected.family(name)
    if i in raw.declared:
        if not raw.is_text(i) or expected.only_passes(name) or (wanted and not wanted.is_temporal):
            return False
        patterns = [_SHAPES[shape] for shape in ("missing", *TIME_SHAPES)]
    values = [row[i].strip() for row in raw.head if i < len(row)]
    odd = [v for v in values if not any(re.fullmatch(p, v) for p in patterns)]
    return bool(wanted) or len(odd) <= max(len(values) / 2, 5)


def _fits(pattern: str) -> Sql:
    # Matching the padding is much quicker than TRIM.
    return _FITS(x=ref("v", "x"), pattern=text(f"[{PADDING}]*(?:{pattern})[{PADDING}]*"))


def _shape(passing: list[int]) -> Sql:
    """In the `passing` columns, a value that a type would rewrite counts as text."""
    x = ref("v", "x")

    def has_shape(shape: str, pattern: str) -> Sql:
        if shape in _ISO_SHAPES:
            is_real = _IS_REAL_TIME(x=x, padding=text(PADDING))
            return case([(_fits(pattern), is_real)], exp.false())
        return _fits(pattern)

    common = [(_fits(pattern), text(shape)) for shape, pattern in _COMMON.items()]
    if passing:
        passes: Sql = exp.In(this=ref("v", "field"), expressions=[integer(i) for i in passing])
        common.insert(0, (all_of([passes, _IS_TOO_LONG(x=x)]), text("text")))
        common.append((all_of([passes, exp.Not(this=_fits(_PLAIN))]), text("text")))
    others = [(has_shape(shape, pattern), text(shape)) for shape, pattern in _SHAPES.items()]
    return case([*common, *others], text("text"))
