"""A question resolved against the tables that it names: its rows, its times and its notes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

from sqlglot import exp

from sqlnb.derived.coverage import Coverage
from sqlnb.derived.freshness import Problem
from sqlnb.derived.joins import all_present
from sqlnb.derived.times import UTC, as_number
from sqlnb.drivers import Runner, at_once, fetch
from sqlnb.errors import DatabaseError, GateError, SqlnbError, counted, listing
from sqlnb.features import Value
from sqlnb.limits import MAX_SNAPSHOT_ROWS
from sqlnb.models import StoredModel
from sqlnb.models.question import AS_OF, QuestionTerms, StoredQuestion, Types
from sqlnb.questions.calendar import finished_times
from sqlnb.questions.population import Times
from sqlnb.questions.snapshots import Snapshots
from sqlnb.sources import Expected, resolve
from sqlnb.sources.coverage import Covered
from sqlnb.sources.matching import can_join
from sqlnb.sources.references import from_reference
from sqlnb.sources.times import check_times
from sqlnb.sources.timing import Timing
from sqlnb.syntax import Column, Family, Source, Sql, Template
from sqlnb.syntax.expressions import UserExpression, parse_condition, parse_expression
from sqlnb.syntax.trees import aliased, integer, limited, ref, select, select_as, source_ref

_COUNTED_TIMES = 8  # from which the rows of a large question are estimated
_TRIAL = Template("""
    SELECT :label AS outcome FROM (SELECT * FROM :events AS src LIMIT 1000) AS src WHERE :wanted
""")
_ODD = Template("""
    SELECT COUNT(CASE WHEN :end_ < :start THEN 1 END), COUNT(*) - COUNT(:start) FROM :rows AS src
""")
_KEYS = Template("""
    SELECT SUM(k.n), COUNT(*) FROM (
        SELECT COUNT(*) AS n FROM :rows AS r WHERE :known GROUP BY :keys
    ) AS k
""")
_COUNT = Template("SELECT COUNT(*) FROM :rows AS src")
_MUST_AGGREGATE = (
    "`label` must be an aggregate over a key's events, such as 'count(*) = 0' or "
    "'coalesce(sum(amount), 0) > 100'"
)
_CONDITIONS = (exp.Predicate, exp.Connector, exp.Not, exp.Boolean, exp.LogicalOr, exp.LogicalAnd)


@dataclass(frozen=True)
class EventsSurvey:
    """What one statement tells of a question's tables."""

    covered: Covered | None
    timing: Timing | None  # of the events' `time`, if they have one
    most_keys: int  # that are asked about at one time
    labels_quiet_keys: bool  # whether a key with no events in the horizon has a label

    @classmethod
    async def of(cls, snapshots: Snapshots) -> Self:
        events, question, engine = snapshots.events, snapshots.question, snapshots.engine

        async def times() -> tuple[Covered | None, Timing | None]:
            if question.terms.is_lifetime:
                return await Covered.find(snapshots.coverage, engine), None
            time, zone = events.column(str(question.terms.time)), question.timezone
            timing = await Timing.find(events, time, engine, zone, snapshots.horizon)
            return timing.covered, timing

        keyed = snapshots.entities if len(snapshots.key_names) == 1 else None
        (covered, timing), [(keys,)], labels = await at_once(
            times(),
            fetch(_COUNT(rows=(keyed or events).relation)),
            fetch(snapshots.label_of_no_events()),
        )
        # A function that sqlglot does not know may be an aggregate, which gives a row even of none.
        if not labels:
            raise SqlnbError(f"{_MUST_AGGREGATE}.")
        return cls(covered, timing, int(keys), labels[0][0] is not None)


@dataclass(frozen=True)
class ResolvedQuestion:
    runner: Runner
    snapshots: Snapshots

    @classmethod
    def of(cls, runner: Runner, terms: QuestionTerms, expected: Expected) -> Self:
        """A new question, in the dialect of this database."""
        dialect = runner.engine.dialect
        label = parse_expression(terms.aggregate, dialect, "label")
        where = parse_condition(terms.where, dialect) if terms.where else None
        expressions = [label, *filter(None, [where])]
        used = [column.name for each in expressions for column in each.tree.find_all(exp.Column)]
        events, entities = _open(runner, terms, expected, Expected(used=[*terms.times, *used]))
        try:
            _check_tables(runner, terms, events, entities, expected.timezone)
            read = _columns_read(expressions, events)
            label_type = _label_family(runner, events, label, where)
        except SqlnbError:
            _require_rows(runner, events)  # the types of an empty file say nothing
            raise
        question = StoredQuestion(
            terms=QuestionTerms(**{each.name: getattr(terms, each.name) for each in fields(terms)}),
            dialect=dialect,
            timezone=expected.timezone,
            event_types=_types(events.pick([*terms.keys, *terms.times, *read])),
            entity_types=_types(entities.columns if entities else ()),
            label_type=label_type,
        )
        return cls._on(runner, Snapshots(question, events, entities, runner.engine))

    @classmethod
    def of_model(cls, runner: Runner, model: StoredModel) -> Self:
        """On the tables as they are now."""
        question, expected = model.question, Expected.by(model.spec, model.rows, runner)
        families = {name: Family(family) for name, (family, _) in question.event_types.items()}
        events, entities = _open(runner, question.terms, expected, Expected(families))
        _check_tables(runner, question.terms, events, entities, expected.timezone)
        return cls._on(runner, Snapshots(question, events, entities, runner.engine))

    @classmethod
    def _on(cls, runner: Runner, snapshots: Snapshots) -> Self:
        if (question := snapshots.question).is_ending is None:
            found = snapshots.may_have_endings and runner.fetch(snapshots.are_endings())[0][0]
            snapshots = replace(snapshots, question=replace(question, is_ending=bool(found)))
        return cls(runner, snapshots)

    def with_delay(self, delay: float) -> Self:
        """How long after its time an event is known, and so counts for who is asked."""
        question = replace(self.snapshots.question, delay=delay)
        return replace(self, snapshots=replace(self.snapshots, question=question))

    @cached_property
    def survey(self) -> EventsSurvey:
        try:
            return self.runner.run(EventsSurvey.of(self.snapshots))
        except DatabaseError:
            _require_rows(self.runner, self.snapshots.events)
            _try(self.runner, "label", self.snapshots.label_of_no_events())
            raise

    @property
    def covered(self) -> Covered | None:
        """The events' coverage."""
        return self.survey.covered

    @cached_property
    def times(self) -> list[float]:
        """Those whose labels are finished."""
        events, entities = self.snapshots.events, self.snapshots.entities
        terms = self.snapshots.question.terms
        if self.covered is None:
            raise SqlnbError(f"{events.title} has no event with a time in the past.")
        others = [terms.since, terms.until] if self.covered.is_number and entities else []
        for name in filter(None, others):
            assert entities is not None
            coverage = Coverage.of(entities, [name], self.runner.engine, UTC)
            if own := self.runner.run(Covered.find(coverage, self.runner.engine)):
                self.covered.require_same_units(own, events.mention, f"column {name!r}")
        return finished_times(terms, self.covered)

    def notes(self) -> Iterator[str]:
        events = self.snapshots.events
        yield from self.covered.notes(events.title) if self.covered else ()
        yield from self._lifetime_notes()
        if self.snapshots.question.is_ending:
            yield (
                f"Hardly any key has a second event in {events.mention}, so an event was taken for "
                "an ending: a key that has had one is no longer asked about."
            )
        if not self.survey.labels_quiet_keys:
            yield (
                "The `label` is NULL for a key with no events in the horizon, so those keys are "
                "left out. If they should count, use COALESCE, as in "
                "'coalesce(sum(amount), 0) > 100'."
            )

    def rows(self, as_of: object) -> Source:
        """With their labels: at one time or, for None, at all that are finished."""
        if self.covered is None:
            _require_rows(self.runner, self.snapshots.events)
        if as_of is None:
            self._require_few_rows()
        return self.labelled(self.times if as_of is None else self.snapshots.time(as_of))

    def labelled(self, as_of: Times) -> Source:
        covered = self.covered
        earliest = covered.first if covered and covered.has_early_strays else None
        return replace(self.snapshots, earliest=earliest).labelled(as_of)

    def require_current(self, problem: Sql, as_of: str) -> None:
        """An empty list would hide that the events have stopped, and a stale one would too."""
        [(_, found)] = self.runner.fetch(problem)
        if found:
            covered = self.runner.run(Covered.find(self.snapshots.coverage, self.runner.engine))
            held = f"runs {covered}" if covered else "is empty"
            what = "asks about nobody" if found == Problem.NOBODY else "has no recent events"
            raise GateError(
                f"The question {what} as of {as_of}, and {self.snapshots.events.mention} {held}. "
                "If that is as it should be, name the table in `ignore`."
            )

    def outcomes(self, given: Any) -> Source:
        terms, events = self.snapshots.question.terms, self.snapshots.events
        source = resolve(self.runner, given, Expected(used=[AS_OF], keys=terms.keys))
        _check_keys(events, source, terms.keys)
        _check_times(self.runner, source, AS_OF, terms, self.snapshots.question.timezone)
        return self.snapshots.outcomes(source)

    def _lifetime_notes(self) -> Iterator[str]:
        question, entities = self.snapshots.question, self.snapshots.entities
        if not (entities and (since := question.terms.since) and (until := question.terms.until)):
            return
        start, end = (
            as_number(Value.of(entities.column(name), self.runner.engine), question.timezone)
            for name in (since, until)
        )
        [(backward, open_)] = self.runner.fetch(_ODD(rows=entities.relation, start=start, end_=end))
        odd = {f"whose {until!r} is before its {since!r}": backward}
        odd |= {f"with no {since!r}": open_} if question.terms.is_lifetime else {}
        for what, rows in odd.items():
            if rows:
                count = counted(rows, "row")
                yield f"{entities.title} has {count} {what}. Such a row is never asked about."

    def _require_few_rows(self) -> None:
        snapshots, times = self.snapshots, self.times
        if self.survey.most_keys * len(times) <= MAX_SNAPSHOT_ROWS:
            return
        step = -(-len(times) // _COUNTED_TIMES)
        some = times[step // 2 :: step]
        [(asked,)] = self.runner.fetch(_COUNT(rows=snapshots.asked(some).relation))
        rows = int(asked) * len(times) / len(some)
        if rows > MAX_SNAPSHOT_ROWS:
            raise SqlnbError(
                f"The question has about {float(f'{rows:.2g}'):,.0f} rows, at {len(times):,} "
                f"times, and the limit is {MAX_SNAPSHOT_ROWS:,}; give a longer `every`, a later "
                "`start` or a shorter `active`."
            )


def _open(
    runner: Runner, terms: QuestionTerms, of_rows: Expected, of_events: Expected
) -> tuple[Source, Source | None]:
    """The events, and the entities if there are any."""
    of_rows = of_rows.using(filter(None, [terms.since, terms.until]))
    of_rows = replace(of_rows, keys=[*of_rows.keys, *terms.keys])
    if terms.is_lifetime:
        table = resolve(runner, from_reference(terms.events), of_rows.joined(of_events))
        return table, table
    events = resolve(runner, from_reference(terms.events), replace(of_events, keys=terms.keys))
    if terms.entities is None:
        return events, None
    return events, resolve(runner, from_reference(terms.entities), of_rows)


def _require_rows(runner: Runner, events: Source) -> None:
    with suppress(DatabaseError):  # as after an error that has aborted the caller's transaction
        if not runner.fetch(limited(select([integer(1)], events.relation, "src"), 1)):
            raise SqlnbError(f"{events.title} has no rows, so there is nothing to ask about.")


def _columns_read(expressions: Sequence[UserExpression], events: Source) -> list[str]:
    for each in expressions:
        each.require_repeatable(events)
    names = [column.name for column in events.columns]
    read = [name for each in expressions for name in each.columns_among(names)]
    for name in filter(events.misread.__contains__, read):
        raise SqlnbError(events.misread[name])
    return read


def _check_tables(
    runner: Runner, terms: QuestionTerms, events: Source, entities: Source | None, timezone: str
) -> None:
    events.pick(terms.keys)
    if terms.time:
        _check_times(runner, events, terms.time, terms, timezone)
    if entities is None:
        return
    names = list(filter(entities.find, terms.keys)) or terms.keys
    _check_keys(events, entities, names)
    values = {
        f"k{i}": Value.of(c, runner.engine).group().sql for i, c in enumerate(entities.pick(names))
    }
    query = _KEYS(
        rows=select(aliased(values), entities.relation, "src"),
        known=all_present("r", values),
        keys=[ref("r", name) for name in values],
    )
    [(rows, keys)] = runner.fetch(query)
    if (rows or 0) > keys:
        raise SqlnbError(
            f"The entities must have one row for each {listing(names)}, but {entities.mention} "
            f"repeats some: it has {rows:,} rows for {keys:,} keys. If a key can start again, "
            "give each start a key of its own."
        )
    for clash in filter(None, map(entities.find, (AS_OF, terms.name))):
        raise SqlnbError(
            f"{entities.title} has a column {clash.name!r}, and so do the question's rows; give "
            "a view or a SELECT without it."
        )
    for name in filter(None, [terms.since, terms.until]):
        _check_times(runner, entities, name, terms, timezone)


def _check_times(
    runner: Runner, table: Source, name: str, terms: QuestionTerms, timezone: str
) -> None:
    family = check_times(runner, table, table.column(name), timezone)
    for span in terms.spans.values():
        span.require_fits(name, family.is_numeric)


def _check_keys(events: Source, other: Source, keys: Sequence[str]) -> None:
    for key in keys:
        if other.find(key) is None:
            raise SqlnbError(
                f"{other.title} has no column {key!r}, which is the `key`. Give a SELECT or view "
                f"that renames its key, as in 'SELECT id AS {key}, ... FROM ...'. It has "
                f"{listing(column.name for column in other.columns)}."
            )
        ours, theirs = events.column(key), other.column(key)
        if not can_join(ours, theirs, events, other):
            raise SqlnbError(
                f"The `key` {key!r} has type {ours.family} in {events.mention}, but type "
                f"{theirs.family} in {other.mention}; cast one of them in a view."
            )


def _types(columns: Sequence[Column]) -> Types:
    return {column.name: [column.family, column.form] for column in columns}


def _label_family(
    runner: Runner, events: Source, label: UserExpression, where: UserExpression | None
) -> Family:
    """Refuses a label that is no aggregate, and whatever the database cannot run."""
    columns: Mapping[str, Sql] = {c.name: source_ref(c.name) for c in events.columns}

    if where:
        count = exp.Count(this=exp.Star())
        _try(runner, "where", _TRIAL(label=count, events=events.relation, wanted=where.on(columns)))
    inside = (exp.AggFunc, exp.Anonymous, exp.Filter, exp.WithinGroup)
    if bare := [c.name for c in label.tree.find_all(exp.Column) if not c.find_ancestor(*inside)]:
        raise SqlnbError(f"{_MUST_AGGREGATE}, and {bare[0]!r} is outside any.")
    if _is_condition(label.tree):
        return Family.BOOLEAN  # some engines call it a number. The events' survey tries it
    query = _TRIAL(label=label.on(columns), events=events.relation, wanted=exp.true())
    _try(runner, "label", select([exp.Count(this=ref("t", "outcome"))], query, "t"))
    if (family := runner.describe(query)[0].family) in (Family.TIMESTAMP, Family.OTHER):
        raise SqlnbError("`label` must give a class, such as true or a name, not a time or a list.")
    return family


def _try(runner: Runner, argument: str, query: Sql) -> None:
    try:
        runner.fetch(query)
    except DatabaseError as error:
        raise SqlnbError(f"The `{argument}` cannot be run. {error}") from error


def _is_condition(tree: Sql) -> bool:
    if isinstance(tree, exp.Paren | exp.Filter | exp.Coalesce | exp.Max | exp.Min):
        return _is_condition(tree.this)
    if isinstance(tree, exp.Case):
        return any(_is_condition(branch.args["true"]) for branch in tree.args["ifs"])
    return isinstance(tree, _CONDITIONS)


def in_time_order(rows: Source, keys: Sequence[str]) -> Callable[[bool], Sql]:
    def build(in_order: bool) -> Sql:
        query = select_as({c.name: source_ref(c.name) for c in rows.columns}, rows.relation)
        if in_order:
            order = [exp.Ordered(this=source_ref(c.name)) for c in rows.pick([AS_OF, *keys])]
            query.set("order", exp.Order(expressions=order))
        return query

    return build
