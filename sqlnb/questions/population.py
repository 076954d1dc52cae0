"""Who a question asks about at each time. No connection is needed.

An event meets only the windows near it: time is cut into buckets as long as a window, so that each
window lies in two, and the join is on the bucket.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TypeAlias

from sqlglot import exp

from sqlnb.derived.coverage import NEVER, Coverage
from sqlnb.derived.joins import comparable_keys, same
from sqlnb.derived.recency import is_recent, unless_stopped
from sqlnb.derived.times import UTC, as_number, moved, shifted, today
from sqlnb.features import Value
from sqlnb.models.question import AS_OF, StoredQuestion
from sqlnb.sources.references import name_of
from sqlnb.spans import DAY, TODAY, Span, read_time, written_time
from sqlnb.syntax import Column, Engine, Family, Source, Sql, Stages, Template
from sqlnb.syntax.engine import Filters
from sqlnb.syntax.reshape import constant_rows
from sqlnb.syntax.trees import (
    aliased,
    all_of,
    any_of,
    carried,
    cast,
    double,
    equal,
    integer,
    join,
    literal,
    named,
    ref,
    select,
    source_ref,
    text,
    total,
)

Times: TypeAlias = Sql | Sequence[float]  # one date in SQL, or times whose labels are finished

_WHERE = Template("SELECT :columns FROM :rows AS src WHERE :wanted")
_PRESENT = Template(":x IS NOT NULL")
_NOT_BEFORE = Template(":x >= :least")
# ClickHouse would take `n.*` for the columns of whatever joins this stage as `n`.
_ENTITIES = Template("""
    SELECT * FROM (SELECT *, COUNT(*) OVER (PARTITION BY :keys) AS repeats FROM :rows AS n) AS n
    WHERE :check_ = 0
""")
_IS_ONLY = Template("n.repeats = 1")
_REPEATED = "sqlnb: The `entities` now have two rows for one key; remove one."
_BUCKETS = Template("""
    SELECT g.*, FLOOR(:opens / :size) + b.step AS bucket FROM :times AS g CROSS JOIN :steps AS b
""")
_SAME_BUCKET = Template("FLOOR(e.t / :size) = g.bucket")

_DELAYED = Template("SELECT :keys, :known_at AS t FROM :events AS e")
# Grouped by the plain key too, so that a filter on it can reach an index.
_ACTIVE_AT_ONE_TIME = Template("""
    SELECT :keys, g.as_of AS as_of, g.t AS t
    FROM :events AS e CROSS JOIN :times AS g WHERE e.t < g.t AND e.t >= g.active_from
    GROUP BY :groups, g.as_of, g.t
""")
_FIRST_EVENTS = Template("SELECT :keys, MIN(e.t) AS first_t FROM :events AS e GROUP BY :groups")
_EVER_ACTIVE = Template("""
    SELECT :keys, g.as_of AS as_of, g.t AS t
    FROM :first_events AS e CROSS JOIN :times AS g WHERE e.first_t < g.t
""")
# Only a key's last event before a time speaks for it, so no key comes twice.
_LATELY_ACTIVE = Template("""
    SELECT :keys, g.as_of AS as_of, g.t AS t
    FROM (
        SELECT :keys, e.t AS t, MIN(e.t) OVER (
            PARTITION BY :compared ORDER BY e.t ROWS BETWEEN 1 FOLLOWING AND 1 FOLLOWING
        ) AS next_t
        FROM :events AS e
    ) AS e JOIN :buckets AS g ON :near
    WHERE e.t < g.t AND e.t >= g.active_from AND COALESCE(e.next_t, g.t) >= g.t
""")
_OF_ENTITIES = Template("""
    SELECT :columns, g.as_of AS as_of, g.t AS t FROM :active AS g JOIN :entities AS n ON :same
    WHERE :wanted
""")
_ALIVE = Template("""
    SELECT :columns, g.as_of AS as_of, g.t AS t FROM :entities AS n CROSS JOIN :times AS g
    WHERE :wanted
""")
_FOUND = Template("SELECT a.*, 1 AS found FROM :active AS a")
_HAS_BEGUN = Template("n.since < g.t")
_IS_NEW = Template("n.since < g.t AND n.since >= g.active_from")
# An entity with no `since` began with its first event.
_BEGAN_BY_ITS_EVENTS = Template("COALESCE(n.since, f.first_t) < g.t")
_MAY_HAVE_BEGUN = Template("COALESCE(n.since, -1e300) < g.t")
_IS_ACTIVE = Template("a.found = 1")
_HAS_NOT_ENDED = Template("COALESCE(:end_, g.t) >= g.t")
_ENDINGS = Template("""
    SELECT CASE WHEN 100 * SUM(CASE WHEN f.last_t > f.first_t THEN 1 ELSE 0 END) < COUNT(*)
                THEN 1 ELSE 0 END AS are_endings
    FROM (SELECT MIN(e.t) AS first_t, MAX(e.t) AS last_t FROM :events AS e GROUP BY :compared) AS f
""")


@dataclass(frozen=True)
class Population:
    """In the stages each column of the key is there twice: `own_key1` as it is, and `k1` ready to
    compare. With lifetimes alone, the entities' ends are the events.
    """

    question: StoredQuestion
    events: Source
    entities: Source | None
    engine: Engine
    must_be_recent: bool = False  # whether reading the rows fails once the events have stopped
    earliest: float | None = None  # if there are stray events before this, which do not count
    filters: Filters | None = None  # as in `Stages`

    def time(self, given: object) -> Sql:
        """An `as_of` as a user gives it. "today" is the day on which the query runs."""
        is_number = self.horizon.is_number
        if isinstance(given, str) and given.strip().lower() == TODAY and not is_number:
            return today(self.engine, self.question.timezone)
        return self._typed(literal(written_time(read_time(given, AS_OF, is_number), is_number)))

    @property
    def horizon(self) -> Span:
        return self.question.terms.spans["horizon"]

    @property
    def key_names(self) -> dict[str, str]:
        """By the key's columns, their names when they are ready to compare."""
        return {name: f"k{i}" for i, name in enumerate(self.question.terms.keys, 1)}

    @cached_property
    def columns(self) -> dict[str, Column]:
        """The key, `as_of` and the entity's other columns, by their names in the stages."""
        table = self.entities if self.entities and self._entities_have_whole_key else self.events
        keys = {_own(k): table.column(name) for name, k in self.key_names.items()}
        return keys | {"as_of": self.as_of(exp.Null()).column} | self._features

    @property
    def coverage(self) -> Coverage:
        terms = self.question.terms
        found = Coverage.of(self.events, terms.times, self.engine, self.question.timezone)
        return replace(found, horizon=self.horizon, has_bursts=terms.is_lifetime)

    def stages(self) -> Stages:
        return Stages(self.engine, self.filters).prefixed("question_")

    def key(self, table: Source, name: str) -> Value:
        return Value.of(table.column(name), self.engine)

    def as_of(self, x: Sql) -> Value:
        is_number = self.horizon.is_number
        family, sql_type = (Family.NUMBER, "DOUBLE") if is_number else (Family.DATE, "DATE")
        column = Column(self.engine.stored_name(AS_OF), family, sql_type, is_checked=True)
        return Value(x, column, self.engine)

    def is_recent(self, now: Sql) -> Sql | None:
        """Whether the events go on nearly until then. None if that cannot be told."""
        question, terms = self.question, self.question.terms
        if not question.longest_pause:
            return None
        known_at = partial(as_number, timezone=question.timezone)
        # An event is known only once its day and its delay are over.
        pause = question.longest_pause + question.delay + DAY * (not self.horizon.is_number)
        pause = max(pause, self.horizon.longest) if terms.is_lifetime else pause
        times = (Value.of(self.events.column(name), self.engine) for name in terms.times)
        rows = self.events.relation
        return any_of([is_recent(now, rows, time, known_at, pause, exp.true()) for time in times])

    def are_endings(self) -> Sql:
        """1 if under 1 in 100 of the keys with an event have a later one, and otherwise 0."""
        stages = self.stages()
        return stages.finish(_ENDINGS(events=self.add_events(stages), **self._key_holes))

    @property
    def may_have_endings(self) -> bool:
        terms = self.question.terms
        return bool(terms.since) and not terms.until and self._entities_have_whole_key

    def add_events(self, stages: Stages, more: Mapping[str, Sql] | None = None) -> Sql:
        """Their keys and their time `t`. `more` has further columns, or other spellings of `k1`."""
        values: dict[str, Sql] = {}
        for name, k in self.key_names.items():
            values |= {_own(k): self.key(self.events, name).sql, k: self._compared(name)[0]}
        values["t"] = self._time(self.events, self.question.terms.times[-1])
        values |= more or {}
        wanted = [_PRESENT(x=values[name]) for name in (*self.key_names.values(), "t")]
        if self.earliest is not None:
            wanted[-1] = _NOT_BEFORE(x=values["t"], least=double(self.earliest))
        if where := self.question.where:
            columns = {column.name: source_ref(column.name) for column in self.events.columns}
            types, zone = self.question.event_types, self.question.timezone
            wanted.append(where.for_engine(self.engine, types, zone).on(columns))
        query = _WHERE(columns=aliased(values), rows=self.events.relation, wanted=all_of(wanted))
        return stages.add("events", query, "The events that count: k1 is the key, and t the time")

    def add_times(self, stages: Stages, as_of: Times) -> Sql:
        if isinstance(as_of, exp.Expr):
            rows: Sql = exp.Select(expressions=[named(as_of, "as_of")])
        else:
            is_number = self.horizon.is_number
            each = [double(t) if is_number else literal(written_time(t, False)) for t in as_of]
            written = constant_rows([{"written": x} for x in each], self.engine)
            rows = select([named(self._typed(ref("w", "written")), "as_of")], written, "w")
        time, active, zone = self.as_of(ref("d", "as_of")), self._active, self.question.timezone
        values = {
            "as_of": time.sql,
            "t": as_number(time, UTC),
            "active_from": shifted(time, active, zone, -1) if active else double(-NEVER),
            "closes": shifted(time, self.horizon, zone),
        }
        where = None
        if self.must_be_recent and (recent := self.is_recent(values["t"])):
            # With no recent events there may be no rows, and so none that could fail.
            check = unless_stopped(recent, name_of(self.question.terms.events), self.engine)
            where = exp.Where(this=check)
            # DuckDB would see from a constant that no event is recent, and skip the check.
            values["active_from"] = total([values["active_from"], check.this])
        query = select(aliased(values), rows, "d")
        query.set("where", where)
        return stages.add(
            "times",
            query,
            "When the question is asked" + "; t counts microseconds" * (not self.horizon.is_number),
        )

    def add_buckets(self, stages: Stages, times: Sql, opens: str, span: Span) -> dict[str, Sql]:
        """The windows that open at that column and last so long, and how an event finds its own."""
        # A little longer, so that no rounding lets a window touch three.
        size = double(span.longest + span.longest / 1000)
        steps = constant_rows([{"step": integer(step)} for step in (0, 1)], self.engine)
        query = _BUCKETS(times=times, opens=ref("g", opens), size=size, steps=steps)
        why = "Only to make the join fast: each window, in the two buckets of time it may touch"
        buckets = stages.add(f"buckets_{opens}", query, why, costly=True)
        return {"buckets": buckets, "near": _SAME_BUCKET(size=size)}

    def add_asked(self, stages: Stages, events: Sql, times: Sql, as_of: Times) -> Sql:
        """The `columns`, the keys ready to compare, and `t`."""
        terms, holes = self.question.terms, self._key_holes
        if delay := self.question.delay:
            query = _DELAYED(events=events, known_at=moved(ref("e", "t"), delay), **holes)
            events = stages.add("known_events", query, "An event counts once it has been loaded")
        add_active = partial(self._add_active, stages, events, times, as_of)
        if self.entities is None:
            return add_active()

        entities, features = self._add_entities(stages, self.entities), carried("n", self._features)
        wanted = [_HAS_NOT_ENDED(end_=ref("n", "ends"))] if terms.until else [exp.true()]
        keys = [name for k in self.key_names.values() for name in (_own(k), k)]
        if not (terms.since and self._entities_have_whole_key):
            query = _OF_ENTITIES(
                columns=[*carried("n" if self._entities_have_whole_key else "g", keys), *features],
                entities=entities,
                active=add_active(),
                same=same("g", self._entity_keys),
                wanted=all_of([*wanted, _MAY_HAVE_BEGUN()] if terms.since else wanted),
            )
            return stages.add("asked", query, "The keys that are asked about")

        joins, begun = [], _IS_NEW() if self._active else _HAS_BEGUN()
        if self._active and not terms.is_lifetime:
            active = exp.Subquery(this=_FOUND(active=add_active()))
            joins.append(join(active, "a", same("a", self._entity_keys | {"t": ref("g", "t")})))
            begun = any_of([begun, all_of([_IS_ACTIVE(), _MAY_HAVE_BEGUN()])])
        if not terms.is_lifetime and not (self._active and self.question.is_ending is False):
            first = stages.add(
                "first_events", _FIRST_EVENTS(events=events, **holes), "Each key's first"
            )
            joins.append(join(first, "f", same("f", self._entity_keys)))
            begun = begun if self._active else _BEGAN_BY_ITS_EVENTS()
            wanted += self._unless_ended(events)
        columns = [*carried("n", keys), *features]
        query = _ALIVE(
            columns=columns, entities=entities, times=times, wanted=all_of([begun, *wanted])
        )
        query.set("joins", [*query.args["joins"], *joins])
        return stages.add("asked", query, "The entities that have begun, and have not ended")

    @property
    def _active(self) -> Span | None:
        return self.question.terms.spans.get("active")

    @property
    def _key_holes(self) -> dict[str, Sequence[Sql]]:
        """The key's columns of events `e`."""
        names = [name for k in self.key_names.values() for name in (_own(k), k)]
        return {
            "keys": carried("e", names),
            "groups": [ref("e", name) for name in names],
            "compared": [ref("e", k) for k in self.key_names.values()],
        }

    @cached_property
    def _entity_key_names(self) -> dict[str, str]:
        """The entities may have only some of the key's columns, as customers have of pairs."""
        return {x: k for x, k in self.key_names.items() if self.entities and self.entities.find(x)}

    @property
    def _entities_have_whole_key(self) -> bool:
        return self._entity_key_names == self.key_names

    @property
    def _entity_keys(self) -> dict[str, Sql]:
        """Of `n`. Not `n.k1`, which a planner would not know for the column that is filtered on."""
        return {
            k: self._compared(x, ref("n", _own(k)))[1] for x, k in self._entity_key_names.items()
        }

    @cached_property
    def _features(self) -> dict[str, Column]:
        if self.entities is None:
            return {}
        keys = self.entities.pick(list(self._entity_key_names))
        return {f"x{i}": c for i, c in enumerate(self.entities.columns, 1) if c not in keys}

    def _compared(self, name: str, of_entity: Sql | None = None) -> tuple[Sql, Sql]:
        """A column of the key, of an event and of an entity."""
        table = self.entities if self.entities and name in self._entity_key_names else self.events
        theirs = self.key(table, name)
        theirs = theirs if of_entity is None else theirs.at(of_entity)
        return comparable_keys(self.key(self.events, name), theirs, self.filters)

    def _time(self, table: Source, name: str) -> Sql:
        return as_number(Value.of(table.column(name), self.engine), self.question.timezone)

    def _typed(self, x: Sql) -> Sql:
        return cast(x, exp.DType.DOUBLE) if self.horizon.is_number else self.engine.date(x=x)

    def _unless_ended(self, events: Sql) -> list[Sql]:
        """By an event. A model of format 3 did not store whether its events are endings."""
        is_ending, goes_on = self.question.is_ending, _HAS_NOT_ENDED(end_=ref("f", "first_t"))
        if is_ending is not None:
            return [goes_on] if is_ending else []
        are_endings = exp.Subquery(this=_ENDINGS(events=events, **self._key_holes))
        return [any_of([goes_on, equal(are_endings, integer(0))])]

    def _add_active(self, stages: Stages, events: Sql, times: Sql, as_of: Times) -> Sql:
        holes = self._key_holes
        if isinstance(as_of, exp.Expr):
            query = _ACTIVE_AT_ONE_TIME(events=events, times=times, **holes)
        elif self._active:
            buckets = self.add_buckets(stages, times, "active_from", self._active)
            query = _LATELY_ACTIVE(events=events, **buckets, **holes)
        else:
            first = _FIRST_EVENTS(events=events, **holes)
            query = _EVER_ACTIVE(first_events=first, times=times, **holes)
        why = "Who is asked about: the keys with an earlier event, within the active span if any"
        return stages.add("active", query, why)

    def _add_entities(self, stages: Stages, entities: Source) -> Sql:
        terms, values = self.question.terms, dict[str, Sql]()
        for name, k in self._entity_key_names.items():
            values |= {_own(k): self.key(entities, name).sql, k: self._compared(name)[1]}
        keys = [ref("n", name) for name in values]
        wanted = all_of([_PRESENT(x=values[k]) for k in self._entity_key_names.values()])
        values |= {name: source_ref(column.name) for name, column in self._features.items()}
        ends = {"since": terms.since, "ends": terms.until}
        values |= {name: self._time(entities, column) for name, column in ends.items() if column}
        rows = _WHERE(columns=aliased(values), rows=entities.relation, wanted=wanted)
        check = self.engine.require(ok=_IS_ONLY(), message=text(_REPEATED))
        query = _ENTITIES(rows=rows, keys=keys, check_=check)
        return stages.add("entities", query, "One row for each key")


def _own(key: str) -> str:
    return f"own_key{key.removeprefix('k')}"
