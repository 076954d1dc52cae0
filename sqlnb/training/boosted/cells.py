"""The cells in which each sampled row falls: a sparse design matrix, kept in the database."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from math import inf

import numpy as np
from sqlglot import exp

from sqlnb.drivers import Workspace
from sqlnb.syntax import Engine, Sql, Stages, Template
from sqlnb.syntax.reshape import unpivot
from sqlnb.syntax.trees import (
    aliased,
    call,
    carried,
    cast,
    integer,
    named,
    ref,
    select,
    sums_of,
    text,
    total,
    union_all,
)
from sqlnb.training.arrays import Array
from sqlnb.training.boosted import tuning
from sqlnb.training.boosted.coding import Coding, Columns, cell_count, slices
from sqlnb.training.boosted.packing import packed_rows, whole
from sqlnb.training.boosted.sample import Sample

_LISTED = Template("SELECT :columns, :cells AS cells FROM :sample AS w")
_LIST_SCORES = Template("SELECT s.*, :scores FROM :table AS s")
_EACH_LISTED = Template("SELECT :cell AS cell, :columns FROM :rows AS r")
_BY_CELL = Template("""
    SELECT r.cell * :parts + r.part, :sums FROM :cells AS r GROUP BY r.cell * :parts + r.part
""")

_WITH_PART = Template(":cell * :parts + w.part")
_COLUMN_SCORES = Template("SELECT s.*, :scores FROM :weights AS m CROSS JOIN :table AS s")
_BY_EACH_COLUMN = Template("""
    SELECT :key, :sums FROM :rows AS r GROUP BY GROUPING SETS (:keys)
""")

_WORD_CELLS = Template("SELECT w.id AS id, CAST(w.code + :start AS INT) AS cell FROM :words AS w")
_JOINED_SCORES = Template("""
    SELECT t.*, :columns
    FROM (
        SELECT c.id AS id, :scores
        FROM :table AS c JOIN :weights AS m ON m.place = c.cell GROUP BY c.id
    ) AS t
    JOIN :sample AS w ON w.id = t.id
""")
_SUM = Template("SUM(CAST(:x AS DOUBLE))")
_EACH_JOINED = Template("""
    SELECT c.cell AS cell, :columns FROM :table AS c JOIN :rows AS r ON r.id = c.id
""")

_TWO_GROUPS = Template(":first * :size + :second")
_GROUP_OF_BIN = Template("CAST(SUBSTRING(:groups, :code * 2 + 1, 2) AS INT)")
_GROUP_OF_LEVEL = Template("CASE WHEN :code BETWEEN 1 AND :last THEN :code - 1 ELSE :last END")
_OF_A_ROW = ["y", "relative_weight", "part"]
PARTS = 3  # of the sample: rows that train, that validate and that wait


class Cells(ABC):
    """In SQL, cells count from 1, which is the intercept's."""

    def __init__(
        self, workspace: Workspace, engine: Engine, sample: Sample, terms: Sequence[Columns]
    ) -> None:
        self._workspace, self._engine, self._sample = workspace, engine, sample
        self._slices = dict(zip(terms, slices(map(cell_count, terms), first=1), strict=True))
        self.count = 1 + sum(map(cell_count, terms))
        # A column's cell is its code plus a constant, but those of pairs and words take work.
        is_plain = all(len(term) == 1 and not term[0].is_text for term in terms)
        values = sample.rows * len(terms) if is_plain else inf
        self.table = workspace.save_if_large(self._query(), values)

    def has(self, terms: Sequence[Columns]) -> bool:
        return all(term in self._slices for term in terms)

    def places(self, terms: Sequence[Columns]) -> list[int]:
        """Where the intercept's cell and these terms' cells are, among all."""
        each = range(self.count)
        return [0, *(place for term in terms for place in each[self._slices[term]])]

    @abstractmethod
    def scored(self, stages: Stages, weights: Array) -> Sql:
        """A stage with each row's id, y, relative_weight, part, and its scores s0 ... in
        units of 1 / `WEIGHT_SCALE`.
        """

    @abstractmethod
    def sums(self, rows: Sql, columns: Sequence[str]) -> Sql:
        """Of the `rows`, which extend `scored`: cell * `PARTS` + part, and these columns' sums."""

    @abstractmethod
    def _query(self) -> Sql: ...

    def _lookup_cells(self) -> list[Sql]:
        """The intercept's, and one for each term but a text."""
        lookups = ((term, at) for term, at in self._slices.items() if not term[0].is_text)
        return [cast(integer(1), exp.DType.INT), *(cell_of(t, at.start + 1) for t, at in lookups)]

    def _weight_lists(self, weights: Array) -> list[Sql]:
        lists = self._engine.lists
        assert lists is not None
        each = whole(weights).astype(np.int64).T.tolist()
        return [lists.doubles(text=lists.spelt(numbers)) for numbers in each]


class ListedCells(Cells):
    """A list of cells in each row, so that a pass needs no join."""

    def _query(self) -> Sql:
        return _LISTED(
            columns=carried("w", ["id", *_OF_A_ROW]),
            cells=exp.Array(expressions=self._lookup_cells()),
            sample=self._sample.table,
        )

    def scored(self, stages: Stages, weights: Array) -> Sql:
        lists = self._engine.lists
        assert lists is not None
        assert lists.sum_at is not None
        sums = (lists.sum_at(list=x, places=ref("s", "cells")) for x in self._weight_lists(weights))
        scores = [named(score, f"s{k}") for k, score in enumerate(sums)]
        return stages.add("scores", _LIST_SCORES(scores=scores, table=self.table), costly=True)

    def sums(self, rows: Sql, columns: Sequence[str]) -> Sql:
        assert self._engine.lists is not None
        cell = self._engine.lists.each(list=ref("r", "cells"))
        each = _EACH_LISTED(cell=cell, columns=carried("r", ["part", *columns]), rows=rows)
        return _BY_CELL(cells=each, parts=integer(PARTS), sums=sums_of("r", columns))


class ColumnCells(Cells):
    """A column for each term, which holds the row's cell and part in one number."""

    @property
    def _names(self) -> list[str]:
        return [f"c{i}" for i in range(1 + len(self._slices))]

    def _query(self) -> Sql:
        keys = (_WITH_PART(cell=cell, parts=integer(PARTS)) for cell in self._lookup_cells())
        columns = aliased(dict(zip(self._names, keys, strict=True)))
        return select([*carried("w", ["id", *_OF_A_ROW]), *columns], self._sample.table, "w")

    def scored(self, stages: Stages, weights: Array) -> Sql:
        constants = self._engine.constants
        assert constants is not None
        lists = {f"s{k}": x for k, x in enumerate(self._weight_lists(weights))}
        cells = [
            exp.Div(this=ref("s", c), expression=integer(PARTS), typed=True) for c in self._names
        ]
        scores = {
            name: total([constants.item(list=ref("m", name), index=cell) for cell in cells])
            for name in lists
        }
        row = stages.add("weights", exp.Select(expressions=aliased(lists)), costly=True)
        query = _COLUMN_SCORES(scores=aliased(scores), weights=row, table=self.table)
        return stages.add("scores", query, costly=True)

    def sums(self, rows: Sql, columns: Sequence[str]) -> Sql:
        keys = [ref("r", name) for name in self._names]
        return _BY_EACH_COLUMN(
            key=call("COALESCE", *keys), keys=keys, sums=sums_of("r", columns), rows=rows
        )


class JoinedCells(Cells):
    """A row for each row and cell, which any engine can join to the weights."""

    def _query(self) -> Sql:
        each = [{"cell": cell} for cell in self._lookup_cells()]
        words = [
            _WORD_CELLS(words=self._sample.words[term[0].number], start=integer(at.start + 1))
            for term, at in self._slices.items()
            if term[0].is_text
        ]
        lookups = unpivot(self._sample.table, carried("w", ["id"]), each, self._engine)
        return union_all([lookups, *words])

    def scored(self, stages: Stages, weights: Array) -> Sql:
        columns = {f"s{k}": column for k, column in enumerate(whole(weights).T)}
        packed = packed_rows(self._workspace, self._engine, columns)
        query = _JOINED_SCORES(
            weights=stages.add("weights", packed, once=True, costly=True),
            scores=[named(_SUM(x=ref("m", name)), name) for name in columns],
            columns=carried("w", _OF_A_ROW),
            table=self.table,
            sample=self._sample.table,
        )
        return stages.add("scores", query, costly=True)

    def sums(self, rows: Sql, columns: Sequence[str]) -> Sql:
        each = _EACH_JOINED(columns=carried("r", ["part", *columns]), table=self.table, rows=rows)
        return _BY_CELL(cells=each, parts=integer(PARTS), sums=sums_of("r", columns))


def layout_for(engine: Engine, sample: Sample, scores: int) -> type[Cells]:
    """A list is read once for each score, and a join serves them all."""
    if not engine.lists or sample.words or scores > tuning.MAX_LISTED_SCORES:
        return JoinedCells
    return ListedCells if engine.lists.sum_at else ColumnCells


def cell_of(columns: Columns, start: int) -> Sql:
    """The cell of a coded row, aliased `w`, in a term whose cells begin at `start`."""
    code: Sql = ref("w", columns[0].key)
    if len(columns) == 2:
        first, second = map(group_of, columns)
        code = _TWO_GROUPS(first=first, second=second, size=integer(len(columns[1].group_names)))
    return cast(total([code, integer(start)]), exp.DType.INT)


def group_of(coding: Coding) -> Sql:
    """The group of a coded row, aliased `w`, on this column's side of a pair."""
    code, groups = ref("w", coding.key), coding.groups
    if not coding.is_binned:
        return _GROUP_OF_LEVEL(code=code, last=integer(groups[0]))
    if groups == tuple(range(len(groups))):
        return code
    return _GROUP_OF_BIN(groups=text("".join(f"{group:02}" for group in groups)), code=code)
