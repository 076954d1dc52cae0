"""A copy of the labelled rows, dealt into groups: alike on every engine, whatever their order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from sqlnb.counting.rows import Stratum
from sqlnb.drivers import Runner, Workspace, fetch
from sqlnb.features.values import Value
from sqlnb.limits import MAX_CLASSES, MAX_FOLDS
from sqlnb.syntax import Column, Source, Sql, Stages, Template
from sqlnb.syntax.trees import NULL_DOUBLE, case, double, integer, quoted, ref, source_ref
from sqlnb.training.columns import Draft
from sqlnb.training.related.schema import RelatedSchema
from sqlnb.training.request import Training
from sqlnb.training.split import Fold, Split

# Rows that agree in so many columns may change places from run to run.
_SORT_KEYS = 64

_RANKED = Template("""
    SELECT :columns, :label AS sqlnb_label, :time_ AS sqlnb_time,
           CAST(:rank_ AS BIGINT) AS sqlnb_place
    FROM :source AS src WHERE :label IS NOT NULL AND :wanted
""")
_BY_ROW = Template("ROW_NUMBER() OVER (ORDER BY :keys)")
_BY_VALUE = Template("DENSE_RANK() OVER (ORDER BY :keys)")
_PRESENT = Template(":x IS NOT NULL")
# Engines share no hash function, but agree on this arithmetic.
_MIXED = Template("((r.sqlnb_place + :seed) * 1103515245 + 12345) % 2147483647")
_SHUFFLED = Template("(:mixed * :mixed + r.sqlnb_place) % 2147483647")
_TURN_IN_CLASS = Template("ROW_NUMBER() OVER (ORDER BY r.sqlnb_label, :shuffled, r.sqlnb_place)")
_TURN_OF_KEY = Template("DENSE_RANK() OVER (ORDER BY :shuffled, r.sqlnb_place)")
_IN_TURNS = Template("(:turn - 1) % :groups")
_HELD_OUT = Template("FLOOR(:turn * :share + 1e-9) - FLOOR((:turn - 1) * :share + 1e-9)")
_AS_GIVEN = Template("r.sqlnb_place - 1")
_GROUPED = Template("SELECT r.*, CAST(:group_ AS BIGINT) AS sqlnb_group FROM :ranked AS r")
_WHERE = Template("SELECT * FROM :dealt AS src WHERE :wanted")
_CLASS_ROWS = Template("""
    SELECT src.sqlnb_label, :counts FROM :dealt AS src GROUP BY src.sqlnb_label LIMIT :most
""")
_GROUPS = Template("SELECT DISTINCT src.sqlnb_group FROM :dealt AS src LIMIT :most")
_OWN_COLUMNS = ("sqlnb_time", "sqlnb_group")  # which tell a fold's rows
_TIME, _GROUP = (ref("src", name) for name in _OWN_COLUMNS)
BY_GROUP = Stratum(_GROUP)


@dataclass(frozen=True)
class FoldSizes:
    """The rows of each class that there are any of."""

    trained: dict[str, int]
    tested: dict[str, int]


@dataclass(frozen=True)
class Partition:
    rows: Source
    names: Sequence[str]  # of all the columns that they really have
    related: RelatedSchema | None

    def trial(self, training: Training, fold: Fold | None) -> Training:
        """Of the fold's training rows, or for None of all."""
        rows = self.rows if fold is None else self.training_rows(fold)
        return replace(training, source=rows, related=self.related, is_trial=True)

    def training_rows(self, fold: Fold) -> Source:
        return self._where(fold.trains(_TIME, _GROUP))

    def test_rows(self, fold: Fold) -> Source:
        return self._where(fold.tests(_TIME, _GROUP))

    async def sizes(self, folds: Sequence[Fold]) -> list[FoldSizes]:
        sides = [side(_TIME, _GROUP) for fold in folds for side in (fold.trains, fold.tests)]
        counts = [exp.Count(this=case([(side, integer(1))])) for side in sides]
        query = _CLASS_ROWS(counts=counts, dealt=self.rows.relation, most=integer(MAX_CLASSES + 1))
        found = sorted(await fetch(query))
        by_side = [{row[0]: row[i] for row in found if row[i]} for i in range(1, len(sides) + 1)]
        return list(map(FoldSizes, by_side[::2], by_side[1::2]))

    def group_count(self, runner: Runner) -> int:
        return len(runner.fetch(_GROUPS(dealt=self.rows.relation, most=integer(MAX_FOLDS + 1))))

    def _where(self, wanted: Sql) -> Source:
        query = _WHERE(dealt=self.rows.relation, wanted=wanted)
        return replace(self.rows, relation=exp.Subquery(this=query))


def partition(
    runner: Runner,
    workspace: Workspace,
    draft: Draft,
    split: Split,
    groups: int | float | Column,
    seed: int = 0,
) -> Partition:
    """Into so many `groups`, with such a share in group 1, or by a column's values. Rows are dealt
    by key if the split tests other keys, and otherwise with each class's share in each group.
    """
    engine, source = runner.engine, draft.source
    wanted: Sql = exp.true()
    shuffled = _SHUFFLED(mixed=_MIXED(seed=integer(seed % 1_000_003 * 1_009)))

    def rank(how: Template, columns: Sequence[Column]) -> Sql:
        return how(keys=[Value.of(column, engine).group().sql for column in columns[:_SORT_KEYS]])

    def dealt(turn: Sql) -> Sql:
        if isinstance(groups, float) and split.time is None:
            return _HELD_OUT(turn=turn, share=double(groups))
        # Beside a time, half of the keys train and half test.
        count = groups if isinstance(groups, int) and split.time is None else 2
        return _IN_TURNS(turn=turn, groups=integer(count))

    place: Sql
    if isinstance(groups, Column):
        place, group = rank(_BY_VALUE, [groups]), _AS_GIVEN()
        wanted = _PRESENT(x=source_ref(groups.name))
    elif split.key and split.tests_other_keys:
        place, group = rank(_BY_VALUE, split.key), dealt(_TURN_OF_KEY(shuffled=shuffled))
    elif split.time:
        place = group = integer(0)
    else:
        place, group = rank(_BY_ROW, draft.columns), dealt(_TURN_IN_CLASS(shuffled=shuffled))
    stages = Stages(engine)
    ranked = _RANKED(
        columns=[exp.Alias(this=source_ref(c.name), alias=quoted(c.name)) for c in draft.columns],
        label=Value.of(split.label, engine).level(),
        time_=split.times(engine) if split.time else NULL_DOUBLE,
        rank_=place,
        source=source.relation,
        wanted=wanted,
    )
    query = stages.finish(_GROUPED(group_=group, ranked=stages.add("ranked", ranked)))
    rows = replace(source, relation=workspace.save(query), rereadable=True, derived={})
    return Partition(rows, [*(c.name for c in draft.columns), *_OWN_COLUMNS], draft.related)
