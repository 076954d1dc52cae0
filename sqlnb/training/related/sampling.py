"""The sample of the labelled rows on which related values are tried."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from sqlglot import exp

from sqlnb.counting.statistics import together
from sqlnb.derived import RelatedTree
from sqlnb.derived.joins import Joins, same
from sqlnb.derived.tables import Path
from sqlnb.drivers import Workspace
from sqlnb.features import Reader
from sqlnb.features.values import SavedRows
from sqlnb.syntax import Sql, Template
from sqlnb.syntax.trees import (
    aliased,
    carried,
    double,
    integer,
    quoted,
    ref,
    select,
    source_ref,
    text,
)
from sqlnb.training.boosted.sample import rows_a_class
from sqlnb.training.columns import Draft
from sqlnb.training.plan import Plan, is_labelled
from sqlnb.training.related import tuning
from sqlnb.training.related.schema import RelatedSchema

_SORT_KEYS = 8
# Rows are taken at even steps through time, so no period and no range of keys is passed over.
_SAMPLE = Template("""
    SELECT :columns, src.sqlnb_place * :classes + src.sqlnb_y AS sqlnb_id, src.sqlnb_y AS sqlnb_y,
           src.sqlnb_weight / AVG(src.sqlnb_weight) OVER () AS sqlnb_weight
    FROM (
        SELECT :columns, :y AS sqlnb_y, :weight AS sqlnb_weight,
               CAST(ROW_NUMBER() OVER (PARTITION BY :y ORDER BY :order) AS BIGINT) AS sqlnb_place
        FROM :rows AS src WHERE :wanted
    ) AS src
    WHERE (src.sqlnb_place * :kept) % :class_rows < :kept
""")
_LATEST = Template("""
    SELECT a.* FROM (
        SELECT r.*, ROW_NUMBER() OVER (PARTITION BY :keys ORDER BY r.t DESC, r.id) AS place
        FROM :source AS r
    ) AS a
    WHERE a.place <= :rows_per_key
""")
_REACHED = Template("""
    SELECT :columns FROM :rows AS r
    JOIN (SELECT :keys, MAX(r.t) AS t FROM :source AS r GROUP BY :groups) AS a
        ON :same AND r.t < a.t
""")
_EVERY_COLUMN = Template("r.*")


@dataclass(frozen=True)
class LabelledSample:
    """The source's columns, `sqlnb_id`, the class's number `sqlnb_y`, and `sqlnb_weight`."""

    row: Reader
    classes: Sequence[int]  # the rows of each
    rate: float  # the share of the labelled rows that it has
    # The related rows of its keys, and perhaps of others, which its `row` leaves out.
    saved_rows: SavedRows = field(default_factory=dict)


@dataclass(frozen=True)
class SampledTable:
    """A related table with many rows, as far as the sample's keys reach it."""

    source: Sql  # id, y, the keys and t of each sampled row
    rows: Sql  # the table's: the keys, t and its fields
    keys: Sequence[str]

    @classmethod
    def of(cls, joins: Joins, path: Path, rows: Sql) -> Self:
        own = {"id": ref("src", "sqlnb_id"), "y": ref("src", "sqlnb_y")}
        query = select(aliased(own | joins.asking(path)), joins.source.relation, "src")
        query.set("joins", joins.source_joins())
        return cls(exp.Subquery(this=joins.stages.finish(query)), rows, joins.key_names(path))

    @property
    def key_columns(self) -> list[Sql]:
        """Of either relation, aliased `r`."""
        return [ref("r", key) for key in self.keys]

    @property
    def same_key(self) -> Sql:
        """Joins the source, aliased `a`, to the rows, aliased `r`."""
        return same("r", {key: ref("a", key) for key in self.keys})

    def reached(self, columns: Sequence[Sql]) -> Sql:
        """These columns of the rows `r` that count for a source row. `a.t` is its key's latest."""
        return _REACHED(
            columns=columns,
            rows=self.rows,
            source=self.source,
            keys=carried("r", self.keys),
            groups=self.key_columns,
            same=self.same_key,
        )

    def thinned_for(self, related_values: int) -> Self:
        """With as many of each key's latest source rows as can be joined to so many values."""
        most = max(int(tuning.MAX_JOINED_VALUES / max(related_values, 1)), 1)
        latest = _LATEST(source=self.source, keys=self.key_columns, rows_per_key=integer(most))
        return replace(self, source=latest)


def _sample_size(draft: Draft) -> int:
    assert draft.related is not None
    columns = sum(len(each) + 1 for each in draft.related.columns.values())
    size = tuning.SAMPLE_VALUES // (tuning.VALUES_PER_COLUMN * columns)
    return min(max(size, tuning.MIN_SAMPLE_ROWS), tuning.MAX_SAMPLE_ROWS)


def draw_sample(workspace: Workspace, plan: Plan) -> LabelledSample:
    """Of two classes or more. Large ones are thinned first."""
    draft, row, spec = plan.draft, plan.row, plan.draft.spec
    label = row[spec.target.name].level()
    weight = row[spec.weight].finite() if spec.weight else double(1)
    found = sorted(plan.class_rows.items(), key=lambda each: (-each[1], each[0]))
    named = found[: min(len(found), tuning.MAX_SAMPLE_CLASSES) - 1]
    sizes = [n for _, n in named] + [sum(n for _, n in found[len(named) :])]
    kept = rows_a_class(sizes, _sample_size(draft))

    def by_number(results: Sequence[Sql], of: Sql, choices: Sequence[Sql]) -> Sql:
        ifs = [exp.If(this=choice, true=x) for choice, x in zip(choices, results, strict=False)]
        return exp.Case(this=of, ifs=ifs, default=results[-1])

    numbers = [integer(y) for y in range(len(sizes))]
    others = [c.name for c in draft.columns if c.name not in (spec.time, *spec.key)][:_SORT_KEYS]
    query = _SAMPLE(
        columns=[exp.Alias(this=source_ref(c.name), alias=quoted(c.name)) for c in draft.columns],
        classes=integer(len(sizes)),
        y=by_number(numbers, label, [text(name) for name, _ in named]),
        weight=row.engine.double(x=weight),
        order=[row[name].group().sql for name in filter(None, [spec.time, *others, *spec.key])],
        rows=row.relation,
        wanted=is_labelled(row, spec),
        kept=integer(kept),
        class_rows=by_number(
            [integer(max(n, kept)) for n in sizes], ref("src", "sqlnb_y"), numbers
        ),
    )
    drawn = [min(n, kept) for n in sizes]
    return LabelledSample(
        replace(row, relation=workspace.save(query)), drawn, sum(drawn) / sum(sizes)
    )


def with_related_rows(
    workspace: Workspace, schema: RelatedSchema, samples: Sequence[LabelledSample]
) -> list[LabelledSample]:
    """Every later step reads the rows of the samples' keys, so they are joined once for all."""
    relation = exp.Subquery(this=together([sample.row.relation for sample in samples]))
    every = replace(samples[0].row, relation=relation, saved_rows=schema.saved_rows)
    for tree, path in _tables_of_many_rows(schema):
        joins = schema.joins(tree, every)
        if (key := joins.saved_as(path)) not in every.saved_rows:
            query = joins.stages.finish(select([exp.Star()], joins.rows(path), "r"))
            every = every.with_saved_rows({key: workspace.save(query)})
    return [_with_own_rows(x, schema, every.saved_rows, len(samples) == 1) for x in samples]


def _with_own_rows(
    sample: LabelledSample, schema: RelatedSchema, saved: SavedRows, is_alone: bool
) -> LabelledSample:
    """Its `row` reads only those of the saved rows that count for it."""
    own = dict(saved)
    for tree, path in _tables_of_many_rows(schema):
        joins = schema.joins(tree, sample.row)
        key = joins.saved_as(path)
        if not is_alone or path.above or key in schema.saved_rows:
            reached = SampledTable.of(joins, path, saved[key]).reached([_EVERY_COLUMN()])
            own[key] = exp.Subquery(this=reached)
    return replace(sample, row=sample.row.with_saved_rows(own), saved_rows=saved)


def _tables_of_many_rows(schema: RelatedSchema) -> list[tuple[RelatedTree, Path]]:
    """Parents first."""
    return [(tree, x) for tree in schema.trees for x in tree.paths.values() if x.owner == x]
