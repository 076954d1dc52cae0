"""A question's rows as sources: who is asked, and what then happened. No connection is needed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from sqlglot import exp

from sqlnb.derived.freshness import Problem
from sqlnb.derived.joins import comparable_keys, same
from sqlnb.derived.times import UTC, as_number, shifted
from sqlnb.models.question import AS_OF, StoredQuestion
from sqlnb.questions.population import Population, Times
from sqlnb.sources.references import name_of, unread_table
from sqlnb.syntax import Column, Engine, Family, Source, Sql, Stages, Template
from sqlnb.syntax.trees import (
    aliased,
    all_of,
    carried,
    case,
    equal,
    join,
    quoted,
    ref,
    select,
    source_ref,
    text,
)

_LABELS = Template("""
    SELECT :keys, g.t AS t, 1 AS found, :label AS outcome
    FROM :events AS e JOIN :buckets AS g ON :near
    WHERE e.t >= g.t AND e.t < g.closes GROUP BY :groups, g.t
""")
_NO_EVENTS = Template("SELECT :label AS outcome FROM :events AS e WHERE 1 = 0")
_OUTCOME = Template("CASE WHEN l.found = 1 THEN l.outcome ELSE z.outcome END")
_AS_BOOLEAN = Template("CASE WHEN :x THEN TRUE WHEN NOT :x THEN FALSE END")
_OF_ANY_ROWS = Template("CASE WHEN COUNT(*) > 0 THEN :x END")
# In standard SQL these are NULL for no rows, and in ClickHouse 0.
_NULL_IF_EMPTY = (exp.Sum, exp.Avg, exp.Min, exp.Max, exp.ArgMax, exp.ArgMin, exp.AnyValue)
_PROBLEM = Template("""
    SELECT :table AS table_name,
           CASE WHEN a.n = 0 THEN :nobody WHEN NOT :is_recent THEN :stopped END AS problem
    FROM (
        SELECT COUNT(*) AS n, MAX(r.t) AS t FROM (SELECT :time_ AS t FROM :rows AS src LIMIT 1) AS r
    ) AS a
""")
_FINISHED = Template("""
    SELECT DISTINCT g.t AS t, 1 AS found FROM :times AS g CROSS JOIN :stretches AS s
    WHERE g.t >= s.opens AND g.closes <= s.closes
""")
_IS_FINISHED, _PRESENT = Template("x.found = 1"), Template(":x IS NOT NULL")
_SQL_TYPES = {
    Family.BOOLEAN: "BOOLEAN",
    Family.INTEGER: "BIGINT",
    Family.NUMBER: "DOUBLE",
    Family.DATE: "DATE",
}


@dataclass(frozen=True)
class Snapshots(Population):
    @classmethod
    def unread(cls, question: StoredQuestion, engine: Engine) -> Self:
        """For a script, which takes the tables to be as they were in training."""
        terms, entities = question.terms, None
        if terms.entity_table is not None:
            entities = unread_table(terms.entity_table, question.entity_types, engine)
        events = unread_table(terms.events, question.event_types, engine)
        return cls(question, events, entities, engine)

    def asked(self, as_of: Times) -> Source:
        """The key, `as_of` and the entity's columns."""
        stages = self.stages()
        rows = self.add_asked(stages, self.add_events(stages), self.add_times(stages, as_of), as_of)
        query = stages.finish(select(self._shown, rows, "src"))
        return self._source(query, list(self.columns.values()))

    def labelled(self, as_of: Times) -> Source:
        """With the label too."""
        stages = self.stages()
        events, times = self.add_events(stages, self._fields), self.add_times(stages, as_of)
        query = select(self._shown, self.add_asked(stages, events, times, as_of), "src")
        row = {name: ref("src", name) for name in (*self.key_names.values(), "t")}
        self._add_label(stages, query, row, events, times, isinstance(as_of, exp.Expr))
        return self._source(stages.finish(query), [*self.columns.values(), self._label_column])

    def outcomes(self, source: Source) -> Source:
        """The source's rows, which have a key and `as_of`, with the label of each."""
        stages, as_of = self.stages(), self.key(source, AS_OF)
        keys = {
            k: comparable_keys(self.key(source, name), self.key(self.events, name))
            for name, k in self.key_names.items()
        }
        row = {k: ours for k, (ours, _) in keys.items()}
        row["t"] = as_number(as_of, self.question.timezone)
        closes = {"closes": shifted(as_of, self.horizon, self.question.timezone)}
        query = select(aliased(row | closes), source.relation, "src")
        query.set("distinct", exp.Distinct())
        windows = stages.add("windows", query, "The keys and times that are asked about")
        events = self.add_events(stages, self._fields | {k: x for k, (_, x) in keys.items()})
        kept = [c for c in source.columns if c != source.find(self.question.terms.name)]
        shown = [exp.Alias(this=source_ref(c.name), alias=quoted(c.name)) for c in kept]
        query = select(shown, source.relation, "src")
        same_key = same("e", {k: ref("g", k) for k in keys})
        self._add_label(stages, query, row, events, windows, True, same_key)
        return self._source(stages.finish(query), [*kept, self._label_column], source)

    def problem(self, asked: Source) -> Sql:
        """One row, whose `problem` is NULL unless nobody is asked or the events have stopped."""
        return _PROBLEM(
            table=text(name_of(self.question.terms.events)),
            rows=asked.relation,
            time_=as_number(self.as_of(source_ref(asked.column(AS_OF).name)), UTC),
            is_recent=self.is_recent(ref("a", "t")) or exp.true(),
            nobody=text(Problem.NOBODY),
            stopped=text(Problem.STOPPED),
        )

    def label_of_no_events(self) -> Sql:
        stages = self.stages()
        return stages.finish(self._of_no_events(self.add_events(stages, self._fields)))

    @property
    def _label_column(self) -> Column:
        family = Family(self.question.label_type)
        name = self.engine.stored_name(self.question.terms.name)
        return Column(name, family, _SQL_TYPES.get(family))

    @property
    def _shown(self) -> list[Sql]:
        return [
            exp.Alias(this=ref("src", x), alias=quoted(c.name)) for x, c in self.columns.items()
        ]

    @cached_property
    def _field_names(self) -> dict[str, str]:
        """The columns that the label reads, and their names in the stages."""
        read = self.question.label.columns_among(column.name for column in self.events.columns)
        return {name: f"x{i}" for i, name in enumerate(dict.fromkeys(read), 1)}

    @property
    def _fields(self) -> dict[str, Sql]:
        return {field: source_ref(name) for name, field in self._field_names.items()}

    @property
    def _label(self) -> Sql:
        types, zone = self.question.event_types, self.question.timezone
        label = self.question.label.for_engine(self.engine, types, zone)
        return label.on({name: ref("e", x) for name, x in self._field_names.items()})

    def _source(self, query: Sql, columns: Sequence[Column], *more: Source) -> Source:
        read = (self.events, *filter(None, [self.entities]), *more)
        parts = tuple(part for each in read for part in (each, *each.parts))
        found = Source("The question", exp.Subquery(this=query), tuple(columns), rereadable=False)
        if entities := self.entities:
            found = replace(found, misread=entities.misread, categorical=entities.categorical)
        return replace(found, lasting=all(part.lasting for part in parts), parts=parts)

    def _of_no_events(self, events: Sql) -> Sql:
        return _NO_EVENTS(label=self._label.transform(_null_if_empty), events=events)

    def _add_label(
        self,
        stages: Stages,
        query: Sql,
        row: Mapping[str, Sql],
        events: Sql,
        times: Sql,
        may_be_unfinished: bool,
        *on: Sql,
    ) -> None:
        """As the query's last column. `row` has the keys and the time `t` of one of its rows."""
        keys, holes = self.key_names.values(), self.add_buckets(stages, times, "t", self.horizon)
        labels = _LABELS(
            label=self._label,
            events=events,
            keys=carried("e", keys),
            groups=[ref("e", key) for key in keys],
            buckets=holes["buckets"],
            near=all_of([holes["near"], *on]),
        )
        labels = stages.add("labels", labels, "The label of each key with an event in the horizon")
        none = stages.add("no_events", self._of_no_events(events), "The label of any other key")
        joins = [join(labels, "l", same("l", row)), join(none, "z")]
        engine, family = self.engine, self._label_column.family
        plain = {
            Family.BOOLEAN: _AS_BOOLEAN,
            Family.NUMBER: engine.double,
            Family.TEXT: engine.text,
        }
        outcome = plain[family](x=_OUTCOME()) if family in plain else _OUTCOME()
        if may_be_unfinished:
            why = "The times between missed loads"
            stretches = stages.add("stretches", self.coverage.stretches(stages), why)
            finished = _FINISHED(times=times, stretches=stretches)
            why = "The times whose whole horizon is loaded. At any other, the label is NULL"
            finished = stages.add("finished", finished, why)
            joins.append(join(finished, "x", equal(ref("x", "t"), row["t"])))
            is_known = all_of([_IS_FINISHED(), *(_PRESENT(x=row[key]) for key in keys)])
            outcome = case([(is_known, outcome)])
        query.set("joins", joins)
        query.append("expressions", exp.Alias(this=outcome, alias=quoted(self._label_column.name)))


def _null_if_empty(node: Sql) -> Sql:
    aggregate = node.this if isinstance(node, exp.Filter) else node
    return _OF_ANY_ROWS(x=node.copy()) if isinstance(aggregate, _NULL_IF_EMPTY) else node
