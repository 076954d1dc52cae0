"""The rows of a tree's tables, each with the source's key and the time from which it counts."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial

from sqlglot import exp

from sqlnb.derived.base import SOURCE_TIME
from sqlnb.derived.recency import is_recent, unless_stopped
from sqlnb.derived.tables import UNTIL_MIDNIGHT, Path, RelatedTable, Role
from sqlnb.derived.times import UTC, as_number, days_between, months_later, moved, start_of_day
from sqlnb.features import Reader, Value
from sqlnb.syntax import Family, Form, Sql, Stages, Template
from sqlnb.syntax.engine import Filters
from sqlnb.syntax.expressions import parse_condition
from sqlnb.syntax.names import plain_names
from sqlnb.syntax.template import Filling
from sqlnb.syntax.trees import (
    aliased,
    all_of,
    carried,
    cast,
    double,
    equal,
    join,
    named,
    ref,
    select,
    text,
)

_LONGEST_TABLE, _LONGEST_COLUMN = 16, 24  # of a name inside the query
_PRESENT = Template(":x IS NOT NULL")
_WHERE = Template("SELECT :columns FROM :rows AS src WHERE :wanted")
_ASKING = Template("SELECT :columns FROM :rows AS r WHERE :wanted")
# The CASE lets a miss be NULL in ClickHouse, which would otherwise fill it with 0.
_ONLY = Template("MAX(CASE WHEN r.k1 IS NOT NULL THEN :x END)")
_LOOKUP = Template("""
    SELECT :keys, :columns FROM :rows AS r WHERE :known GROUP BY :groups HAVING :check_ = 0
""")
_IS_ONE = Template("COUNT(*) = 1")
# No join can search a grouped table by its index, so here each row looks for its twin.
_SEARCHED_LOOKUP = Template("""
    SELECT r.* FROM :rows AS r LEFT JOIN :own AS twin ON :same AND twin.row_id <> r.row_id
    WHERE :check_ < 1
""")
_HAS_NO_TWIN = Template("twin.k1 IS NULL")
_OF_ASKED_KEYS = Template("""
    SELECT :columns FROM :rows AS r
    JOIN (SELECT :keys, MAX(r.t) AS t FROM :asked AS r GROUP BY :groups) AS p
        ON :same AND r.t < p.t
""")
_OF_ALL_KEYS = Template("SELECT :columns FROM :rows AS r WHERE r.t IS NOT NULL")
# A row counts once for a key, however many of the key's rows above lead to it.
_THROUGH_PARENTS = Template("""
    SELECT :columns FROM :rows AS r
    JOIN (SELECT :keys, MIN(r.t) AS t FROM :parents AS r GROUP BY :groups) AS p ON :same
    WHERE r.t IS NOT NULL
""")
_ROWS_OF_EACH_KEY = Template("""
    SELECT SUM(r.is_row) AS n FROM (
        SELECT :keys, 1 AS is_row FROM :rows AS r UNION ALL SELECT :keys, 0 FROM :asked AS r
    ) AS r
    GROUP BY :groups HAVING MIN(r.is_row) = 0
""")
_SIZES = Template("""
    SELECT SUM(1e0 * p.n * r.n), SUM(p.n + r.n) FROM (
        SELECT :links, COUNT(*) AS n FROM (SELECT DISTINCT :keys FROM :parents AS r) AS r
        GROUP BY :by_link
    ) AS p
    JOIN (SELECT :own_keys, COUNT(*) AS n FROM :rows AS r GROUP BY :by_key) AS r ON :same
""")
_LATER = Template("CASE WHEN r.t > p.t THEN r.t ELSE p.t END")
_IF_PASSED = Template("CASE WHEN :time_ < :now THEN :days END")
# Rows with no time of their own come before every time, and those who ask for them after.
_ALWAYS, _NOW = (cast(double(x), exp.DType.DOUBLE) for x in (-1e300, 1e300))


@dataclass
class Joins:
    """Adds each stage when it is first needed. `wanted` has the columns to read, by table."""

    top: RelatedTable
    source: Reader
    time: str | None
    timezone: str
    wanted: Mapping[str, Collection[str]]
    stages: Stages
    of_all_keys: bool = False  # and not only of the source's
    # By table: the keys whose rows are wanted, in place of the source's.
    of_keys: Mapping[str, Sql] = field(default_factory=dict)
    _made: dict[str, Sql] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.paths = {path.table.name: path for path in self.top.paths()}
        self._names = plain_names(self.paths, "table", longest=_LONGEST_TABLE)
        self._used = {table.name for name in self.wanted for table in self.paths[name].tables}
        times = [self.source[self.time]] if self.time and self.time in self.source.columns else []
        tables = [self.paths[name].table for name in self._used]
        times += [self.source.related[table.name][table.time] for table in tables if table.time]
        # The wall clock repeats an hour each autumn, so instants are compared as they are.
        are_instants = all(x.column.form is Form.ZONED for x in times)
        has_calendar = any(table.is_dated or table.months for table in tables)
        self._zone = UTC if are_instants and not has_calendar else self.timezone

    def name(self, path: Path, what: str) -> str:
        """For a stage or a column that is the table's: `orders__rows`."""
        return f"{self._names[path.table.name]}__{what}"

    def field(self, table: str, column: str) -> str:
        """The name of a wanted column in the stages that have it."""
        path = self.paths[table]
        names = plain_names(path.table.types, "column", self._keys(path), _LONGEST_COLUMN)
        return self.name(path, names[column])

    def is_whole(self, table: str, column: str) -> bool:
        return self.source.related[table][column].is_whole

    def source_joins(self) -> list[exp.Join]:
        """Those that give the source, aliased `src`, the columns of its look-ups."""
        if self.top.role is not Role.LOOKUP:
            return []
        keys = {name: ours for name, (ours, _) in self._keys(self.paths[self.top.name]).items()}
        return [join(self._lookup(self.paths[self.top.name]), "found", same("found", keys))]

    def looked_up(self, table: str, column: str) -> Sql:
        """A column of one of those look-ups."""
        x = ref("found", self.field(table, column))
        return self._days_since(x, table, column, self._now) if self._is_date(table, column) else x

    def asking(self, path: Path) -> dict[str, Sql]:
        """Of a source row: the keys `k1`, `k2` ... and the time `t` at which it asks for rows."""
        root = path.root
        keys = {
            name: ref("found", self.name(root, name)) if root.parent else ours
            for name, (ours, _) in self._keys(root).items()
        }
        return keys | {"t": self._now if path.clock else _NOW}

    def key_names(self, path: Path) -> list[str]:
        return [f"k{i}" for i in range(1, len(path.root.table.on) + 1)]

    def sort_keys(self, path: Path) -> list[Sql]:
        """Those keys of `r`. Text sorts much faster by code point than as its index has it."""
        pairs, exact = self._key_values(path.root), self.stages.engine.exact
        first = [
            exact(x=ref("r", name))
            for name, pair in pairs.items()
            if _text_key(self.stages.filters, *pair)
        ]
        return [*first, *(ref("r", name) for name in pairs)]

    def asked(self, path: Path) -> Sql:
        name = self.name(path.root, "asked" if path.clock else "asked_ever")
        if name not in self._made:
            query = self._asking_rows(path)
            query.set("distinct", exp.Distinct())
            self._made[name] = self.stages.add(
                name, query, "The keys and times that are asked about"
            )
        return self._made[name]

    def source_times(self) -> Sql:
        """The time `t` of each of the source's rows."""
        return select([named(self._now, "t")], self.source.origin or self.source.relation, "src")

    def _asking_rows(self, path: Path) -> Sql:
        columns = self.asking(path)
        rows = select(aliased(columns), self.source.origin or self.source.relation, "src")
        rows.set("joins", self.source_joins())
        return _ASKING(columns=carried("r", columns), rows=rows, wanted=all_present("r", columns))

    def rows(self, path: Path) -> Sql:
        """Of a table with many rows: its root's keys, `t`, and its and its look-ups' fields."""
        if saved := self.source.saved_rows.get(self.saved_as(path)):
            return saved
        if (name := self.name(path, "rows")) not in self._made:
            why = f"The rows of {path.table.name}, each known only after its time t"
            self._made[name] = self.stages.add(name, self._rows(path), why, costly=True)
        return self._made[name]

    def saved_as(self, path: Path) -> tuple[str, str]:
        """Its key in `Reader.saved_rows`. Other tables of the tree may call for another zone."""
        return path.table.name, self._zone

    def still_loading(self) -> Iterator[Sql]:
        """Conditions on a source row, which fail if a table that must be recent has stopped."""
        for table in (path.table for name, path in self.paths.items() if name in self._used):
            rows = self.source.related[table.name]
            if rows.must_be_recent and table.time and table.longest_pause:
                known_at, time = partial(self._known_at, table), rows[table.time]
                pause, wanted = table.longest_pause, self._condition(table)
                recent = is_recent(self._now, rows.relation, time, known_at, pause, wanted)
                yield unless_stopped(recent, table.name, rows.engine)

    def row_counts(self, path: Path, rows: Sql) -> Sql:
        """For each key that is asked about, `n`: how many of these rows of the table it has."""
        keys = self.key_names(path)
        return _ROWS_OF_EACH_KEY(
            rows=rows,
            asked=self.asked(path),
            keys=carried("r", keys),
            groups=[ref("r", key) for key in keys],
        )

    def sizes(self, path: Path) -> Sql:
        """How many `rows` a nested table has, and how many it and its parent have on their own."""
        assert path.above is not None
        links = {key: self.name(path, key) for key in self._keys(path)}
        return _SIZES(
            parents=self.rows(path.above),
            keys=carried("r", [*self.key_names(path), *links.values()]),
            links=carried("r", links.values()),
            by_link=[ref("r", link) for link in links.values()],
            rows=self._own_rows(path),
            own_keys=carried("r", links),
            by_key=[ref("r", key) for key in links],
            same=same("r", {key: ref("p", link) for key, link in links.items()}),
        )

    @property
    def _now(self) -> Sql:
        time = self.source[str(self.time)]
        may_be_zoned = time.column.form is Form.ZONED or time.column.has_unknown_zone
        is_converted = self._zone == UTC or not may_be_zoned
        return SOURCE_TIME if self.source.timed and is_converted else as_number(time, self._zone)

    def _rows(self, path: Path) -> Sql:
        keys, own_keys = self.key_names(path), list(self._keys(path))
        time = ref("r", "t") if path.above is None else _LATER()
        happened = moved(time, -path.clock.delay) if path.clock else time
        columns = {key: ref("p" if path.above else "r", key) for key in keys} | {"t": time}
        columns |= {name: ref("r", name) for name in self._links(path)}
        for table, column in self._fields(path):
            x = ref("r", name := self.field(table, column))
            is_date = self._is_date(table, column)
            columns[name] = self._days_since(x, table, column, happened) if is_date else x
        rows = self._with_lookups(path, self._own_rows(path))
        holes: dict[str, Filling] = {"columns": aliased(columns), "rows": rows}
        if path.above:
            links = {key: self.name(path, key) for key in own_keys}
            groups = [*keys, *links.values()]
            return _THROUGH_PARENTS(
                parents=self.rows(path.above),
                keys=carried("r", groups),
                groups=[ref("r", name) for name in groups],
                same=same("r", {key: ref("p", link) for key, link in links.items()}),
                **holes,
            )
        if self.of_all_keys:
            return _OF_ALL_KEYS(**holes)
        # Behind DISTINCT the planner would expect few keys, and search an index for each of all.
        asked = self.of_keys.get(path.table.name) or (
            self._asking_rows(path) if self.stages.filters else self.asked(path)
        )
        return _OF_ASKED_KEYS(
            asked=asked,
            keys=carried("r", keys),
            groups=[ref("r", key) for key in keys],
            same=same("r", {key: ref("p", key) for key in keys}),
            **holes,
        )

    def _is_date(self, table: str, column: str) -> bool:
        """Such a column is read as its distance from the row's time."""
        return Family(self.paths[table].table.types[column][0]).is_temporal

    def _days_since(self, x: Sql, table: str, column: str, now: Sql) -> Sql:
        stored, days = self.paths[table].table, days_between(x, now)
        if column not in stored.waiting:
            return days
        delay = UNTIL_MIDNIGHT if stored.types[column][0] == Family.DATE else 0
        return _IF_PASSED(time_=moved(x, delay), now=now, days=days)

    def _lookup(self, path: Path) -> Sql:
        if (name := self.name(path, "lookup")) in self._made:
            return self._made[name]
        keys = list(self._keys(path))
        columns = [*(self.field(*each) for each in self._fields(path)), *self._links(path)]
        refusal = (
            f"sqlnb: The look-up table {path.table.name} now has two rows for one value of its "
            "`on`; remove one, or retrain."
        )
        engine, own = self.stages.engine, self._own_rows(path)
        if self.source.related[path.table.name].row_id:
            query = _SEARCHED_LOOKUP(
                rows=self._with_lookups(path, own),
                own=own,
                same=same("twin", {key: ref("r", key) for key in keys}),
                check_=engine.require(ok=_HAS_NO_TWIN(), message=text(refusal)),
            )
        else:
            query = _LOOKUP(
                keys=carried("r", keys),
                columns=aliased({column: _ONLY(x=ref("r", column)) for column in columns}),
                rows=self._with_lookups(path, own),
                known=all_present("r", keys),
                groups=[ref("r", key) for key in keys],
                check_=engine.require(ok=_IS_ONE(), message=text(refusal)),
            )
        why = f"The look-up {path.table.name}, with one row for each key"
        self._made[name] = self.stages.add(name, query, why)
        return self._made[name]

    def _own_rows(self, path: Path) -> Sql:
        """The table's keys, time, fields and links."""
        table, reader = path.table, self.source.related[path.table.name]
        own = {name: theirs for name, (_, theirs) in self._keys(path).items()}
        own["t"] = self._known_at(table, reader[table.time]) if table.time else _ALWAYS
        for column in self.wanted.get(table.name, ()):
            own[self.field(table.name, column)] = self._value(reader[column], table.types[column])
        for child in self._children(path):
            pairs = self._keys(child).items()
            own |= {self.name(child, name): ours for name, (ours, _) in pairs}
        if reader.row_id and table.role is Role.LOOKUP:
            own["row_id"] = reader.row_id
        return _WHERE(columns=aliased(own), rows=reader.relation, wanted=self._condition(table))

    def _condition(self, table: RelatedTable) -> Sql:
        if table.where is None:
            return exp.true()
        reader = self.source.related[table.name]
        columns = {name: reader[name].sql for name in reader.columns}
        condition = parse_condition(table.where, str(table.dialect))
        return condition.for_engine(reader.engine, table.types, self.timezone).on(columns)

    def _known_at(self, table: RelatedTable, time: Value) -> Sql:
        """The column may have become dates, or timestamps, since training."""
        zone, delay = self._zone, table.delay
        x = months_later(time, table.months, zone) if table.months else as_number(time, zone)
        if (
            time.column.family is Family.DATE
            and table.types[str(table.time)][0] == Family.TIMESTAMP
        ):
            delay = delay if table.is_dated else delay + UNTIL_MIDNIGHT
        return moved(start_of_day(x) if table.is_dated else x, delay)

    def _with_lookups(self, path: Path, query: Sql) -> Sql:
        """Its own rows, with the fields and links of the look-ups that are nested in it."""
        lookups = [child for child in self._children(path) if child.table.role is Role.LOOKUP]
        if not lookups:
            return query

        found, joins = carried("r", (column.alias for column in query.expressions)), []
        for child in lookups:
            alias = self.name(child, "found")
            keys = {name: ref("r", self.name(child, name)) for name in self._keys(child)}
            joins.append(join(self._lookup(child), alias, same(alias, keys)))
            found += carried(alias, (self.field(*each) for each in self._fields(child)))
            found += carried(alias, self._links(child))
        query = select(found, query, "r")
        query.set("joins", joins)
        return query

    def _value(self, value: Value, trained: list[str]) -> Sql:
        family = Family(trained[0])
        if family.is_temporal:
            return as_number(value, self._zone)
        return value.level() if family in (Family.TEXT, Family.OTHER) else value.seen()

    def _children(self, path: Path) -> list[Path]:
        return [self.paths[child.name] for child in path.table.related if child.name in self._used]

    def _fields(self, path: Path) -> Iterator[tuple[str, str]]:
        """The wanted columns of the table and of its look-ups."""
        yield from ((path.table.name, column) for column in self.wanted.get(path.table.name, ()))
        for child in self._children(path):
            if child.table.role is Role.LOOKUP:
                yield from self._fields(child)

    def _links(self, path: Path) -> Iterator[str]:
        """The columns by which the tables with many rows below it are joined."""
        for child in self._children(path):
            if child.table.role is Role.LOOKUP:
                yield from self._links(child)
            else:
                yield from (self.name(child, name) for name in self._keys(child))

    def _keys(self, path: Path) -> dict[str, tuple[Sql, Sql]]:
        """By name: the parent's value and the table's, ready to compare."""
        return {
            name: comparable_keys(*pair, self.stages.filters)
            for name, pair in self._key_values(path).items()
        }

    def _key_values(self, path: Path) -> dict[str, tuple[Value, Value]]:
        related = self.source.related
        parent = related[path.parent.table.name] if path.parent else self.source
        return {
            f"k{i}": (parent[ours], related[path.table.name][theirs])
            for i, (ours, theirs) in enumerate(path.table.on.items(), 1)
        }


def same(table: str, values: Mapping[str, Sql]) -> Sql:
    return all_of([equal(ref(table, name), x) for name, x in values.items()])


def all_present(table: str, names: Collection[str]) -> Sql:
    return all_of([_PRESENT(x=ref(table, name)) for name in names])


def comparable_keys(ours: Value, theirs: Value, filters: Filters | None = None) -> tuple[Sql, Sql]:
    families = {ours.column.family, theirs.column.family}
    if families == {Family.INTEGER}:
        return ours.sql, theirs.sql
    if as_indexed := _text_key(filters, ours, theirs):
        return as_indexed(x=ours.sql), as_indexed(x=theirs.sql)
    if filters and ours.column.sql_type == theirs.column.sql_type == "uuid":
        return ours.sql, theirs.sql
    # One spelling for both: a date as its midnight, and true as 1.
    shared = Family.TIMESTAMP if Family.TIMESTAMP in families else Family.NUMBER
    spelling = shared if len(families) > 1 else None
    first, second = (Value(x.sql, x.column, x.engine, spelling).level() for x in (ours, theirs))
    return first, second


def _text_key(filters: Filters | None, *keys: Value) -> Template | None:
    """How a view compares these, if they are plain strings that an index may hold."""
    columns = [key.column for key in keys]
    is_plain = {(c.family, c.form, c.sql_type) for c in columns} == {
        (Family.TEXT, Form.PLAIN, None)
    }
    return filters.text_key if filters and is_plain else None
