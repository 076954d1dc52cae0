"""What differs between engines and sqlglot cannot translate."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Literal, TypeAlias

from sqlnb.errors import SqlnbError
from sqlnb.syntax.schema import Family, Form, TableName, upper_if_plain
from sqlnb.syntax.template import Command, Sql, Statement, Template
from sqlnb.syntax.trees import case, text

Release: TypeAlias = tuple[int, ...]
Rows: TypeAlias = Sequence[Mapping[str, Sql]]


class Ability(Enum):
    """What some engines gained after the least release that sqlnb runs on."""

    COMPOSED_WORDS = "`text` features"
    HIDDEN_KEYS = "making tables under sql_require_primary_key"


@dataclass(frozen=True, kw_only=True)
class Words:
    """How an engine splits text into words."""

    lower: Template = Template("LOWER(:x)")
    compose: Template  # :x in Unicode's normal form C
    pattern: str = r"[\p{{L}}\p{{Nd}}][\p{{L}}\p{{Nd}}\p{{M}}{joiners}]*"
    # As in format 1, where only some {marks} belong to a word.
    first_pattern: str = r"[\p{{L}}\p{{Nd}}{marks}]+"
    split: Template  # :x by :pattern, as an array that starts with an empty word
    distinct: Template
    each: Template  # in a select list: a row for each of :words


@dataclass(frozen=True, kw_only=True)
class Lists:
    """Lists of numbers, for an engine that works on them faster than it joins."""

    # A constant list of doubles from one string, which parses far faster than its numbers would.
    doubles: Template
    brackets: tuple[str, str]  # around that string's numbers
    count_up_to: Template  # how many items of a rising :list are at most :x
    each: Template  # in a select list: a row for each item of :list
    # Of the :list's items at :places, from 1. None if it is faster with a column for each place.
    sum_at: Template | None = None

    def spelt(self, numbers: Iterable[float]) -> Sql:
        """The string for `doubles`."""
        return text(self.brackets[0] + ",".join(map(repr, numbers)) + self.brackets[1])


@dataclass(frozen=True, kw_only=True)
class InlineWeights:
    """How an engine that has `Lists` scores from weights that are written into the query."""

    integers: Template  # as `Lists.doubles`
    item: Template  # of :list, at :index, which counts from 1
    # Rows of `level` and `code`, which counts from 1, from a JSON list of levels as :text.
    dictionary: Template
    searches_lists: bool = False  # whether `Lists.count_up_to` finds a bin faster than CASE does
    # Levels are tried in turn, commonest first, if a row then takes at most so many comparisons.
    max_comparisons: float = 4
    max_weights: int = 100_000  # a model with more rows is read from its table
    max_lookups: int = 5_000  # terms times classes
    # :x, as a piece of code of its own. None: the engine runs on vectors, and compiles nothing.
    isolated: Template | None = None
    # An aggregate that gives one short text for a set of texts :x. None: views hold no constants.
    digest: Template | None = None


def steps(*statements: str) -> tuple[Command, ...]:
    """Statements that run in one transaction, where the engine has them.

    Holes: :table, :query, :columns (a model's column list), :staging and :retired (spare names
    beside the table), :work (a work table's), :name (the table's name without its schema), :names
    (of the query's columns), :properties and :security (as `Catalog.view_security`).
    """
    return tuple(map(Command, statements))


@dataclass(frozen=True, kw_only=True)
class Writes:
    """How an engine makes and changes the tables and views that users see."""

    create_table: tuple[Command, ...] = steps("CREATE TABLE :table AS :query")
    # For a script, which cannot look. It has the columns of :query, which gives no rows.
    create_missing: tuple[Command, ...] = steps(
        "CREATE TABLE IF NOT EXISTS :table :properties AS :query"
    )
    # Whether or not there is one already.
    replace_table: tuple[Command, ...] = steps("CREATE OR REPLACE TABLE :table AS :query")
    replace_view: tuple[Command, ...] = steps("CREATE OR REPLACE VIEW :table AS :query")
    # Used when the columns stay the same, where replacing would lose grants, policies or views.
    refill_table: tuple[Command, ...] | None = None
    refill_view: tuple[Command, ...] | None = None
    # Whether those also make what is missing, so that a script, which cannot look, uses them.
    scripts_refill: bool = False
    # Whether a view loses policies when it is replaced, and a script has no way to see them.
    hides_view_policies: bool = False
    # Makes or replaces a model table.
    store_model: tuple[Command, ...] = steps("CREATE OR REPLACE TABLE :table AS :query")
    model_text_type: str = "TEXT"
    hidden_key: str | None = None  # one more column of a model's table, which SELECT * leaves out
    # Makes other writers of :table, whose name is :key, wait until the transaction ends.
    lock: Command | None = None
    unlock: Command | None = None
    # Puts :query's rows in place of those that meet :condition. None: the table is rewritten.
    replace_rows: tuple[Command, ...] | None = steps(
        "DELETE FROM :table WHERE :condition", "INSERT INTO :table :names :query"
    )
    merges_rows: bool = False  # whether, with no such steps, one MERGE can do it
    # What a script writes around such steps.
    transaction: tuple[str, str] | None = None
    # Whether a pool may give each transaction another session, without the temporary tables.
    is_often_pooled: bool = False


@dataclass(frozen=True, kw_only=True)
class WorkTables:
    """How an engine keeps rows for as long as one job runs."""

    create: Command = Command("CREATE TEMPORARY TABLE :table AS :query")
    drop: Command = Command("DROP TABLE IF EXISTS :table")
    drop_next: Command | None = None  # follows `drop`, for each further table in the same request
    analyse: Command | None = None  # tells the planner what a new one holds
    are_temporary: bool = True
    # Where they are not: marks the tables so named as in use for as long as the session lives,
    # and the schema and name of each one that a killed job left in :schema.
    claim: Callable[[Sequence[Sql]], Statement] | None = None
    abandoned: Template | None = None


@dataclass(frozen=True, kw_only=True)
class Catalog:
    """Queries about what a database holds. Where one is None, the driver's method decides."""

    # A row for each column of each table and view: table_schema, table_name, column_name, and
    # is_default if the schema need not be named.
    columns: Template
    # Of the table or view :name, as a query would find it: the parts of its full name, and last
    # the query that gives its rows, or NULL if it holds them itself.
    locate: Template | None = None
    # A row with each `column_name` of :name. Not needed where a script's own statements fail
    # on a table that has other columns.
    columns_of: Template | None = None
    files: Template | None = None  # a row with the path of each file that holds the database
    # A row if :name is a view in :schema, which is NULL for the default.
    find_view: Template | None = None
    # The schema, name and text of each view that holds :marker, may read the table :name, and is
    # this role's own unless :of_any_owner.
    views: Template | None = None
    # A row with the words that give the view :name its security, unless that is the default.
    view_security: Template | None = None
    # A row that names each policy or mask which the table :name would lose if it were made anew.
    protections: Template | None = None


def _delete_and_insert(column: str, is_number: bool) -> Mapping[str, Any]:
    return {"incremental_strategy": "delete+insert", "unique_key": column}


@dataclass(frozen=True, kw_only=True)
class DbtAdapter:
    """What a dbt model's `config` needs on this engine."""

    table: Mapping[str, Any] = field(default_factory=dict)
    for_odd_names: Mapping[str, Any] = field(default_factory=dict)  # as `properties_for_names`
    has_catalogs: bool = True  # whether a source may name a `database` beside its schema
    # Whether a run selects each of the table's columns, even one that the query no longer has.
    selects_old_columns: bool = False
    # So that a run replaces the rows of its value in a column of dates, or of numbers.
    by_time: Callable[[str, bool], Mapping[str, Any]] = _delete_and_insert


@dataclass(frozen=True, kw_only=True)
class Offsets:
    """For an engine that casts an instant to text with its offset, as format 1 then stored it."""

    # Such a :level, or any other date or time that it wrote, as today's level.
    time_level: Template
    date_level: Template = Template(":level")
    has_offset: Template
    with_offset: Template  # today's :level as format 1 would have it


@dataclass(frozen=True, kw_only=True)
class Filters:
    """How a view is written so that a filter on its key reaches the tables, and their indexes."""

    barrier: Template | None = None  # as `Engine.barrier`, but it lets a filter through
    unites: bool = False  # whether a union with no further rows is such a barrier
    crosses_joins: bool = False  # whether a filter goes on from the source to related tables
    # A text key :x as an ordinary index has it, yet equal only where the bytes are.
    text_key: Template | None = None
    row_id: Template | None = None  # tells apart the rows of a table that is aliased `src`
    max_joins: int | None = None  # as `Engine.max_joins`; no filter passes the unpivoted layout
    # The plan of a :query in lines, and a pattern that they all match if it only reads a table.
    plain_scan: tuple[Command, str] | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Engine:
    """The compiler reads these fields, and never asks which dialect it has."""

    name: str
    dialect: str
    # Each is given every node of a tree that is about to become text, and returns it or another.
    rewrites: tuple[Callable[[Sql], Sql], ...] = ()

    # Releases
    release: Release | None = None  # a driver fills in its server's
    least_release: Release = ()
    gained_in: Mapping[Ability, Release] = field(default_factory=dict)

    # Values
    substring: Template = Template("SUBSTRING(:x, :start, :length)")  # by code point
    text: Template = Template("CAST(:x AS TEXT)")
    # :x, a string, made to compare and sort by code point.
    exact: Template = Template(":x")
    double: Template = Template("CAST(:x AS DOUBLE)")
    # A double as text and back, without loss.
    double_text: Template = Template("CAST(:x AS TEXT)")
    parse_double: Template = Template("CAST(:x AS DOUBLE)")
    unbounded: Template = Template(":x")  # text :x, so that a table made from it takes longer ones
    truth: Template = Template(":x")  # :x, a boolean column, as a condition
    # By form: :x as a plain value of its family. Bytes become hex, and a duration its seconds.
    plain: Mapping[Form, Template] = field(default_factory=dict)
    # :x as 2024-01-31, and as 2024-01-31 10:00:00.5 with no zeros at the end of a fraction.
    date_text: Template = Template("CAST(:x AS TEXT)")
    timestamp_text: Template = Template("CAST(:x AS TEXT)")
    # Whether that is also what a plain cast gives, under the default settings.
    casts_timestamps_alike: bool = False
    instant: Template = Template(":x || '+00:00'")  # such text, in UTC, for a cast to a zoned type
    offsets: Offsets | None = None
    date: Template = Template("CAST(:x AS DATE)")
    timestamp: Template = Template("CAST(:x AS TIMESTAMP)")
    # :x, a date or timestamp, as days since 1970.
    days: Template
    microseconds: Template  # the same, exactly, of one without a zone; NULL for infinity
    epoch: Template | None = None  # the same, in UTC, of a timestamp that may or may not have one
    time_advice: str | None = None  # how a user gets a column of times, where a cast will not do
    # :x, a date, so many :months later. A day that the month lacks becomes its last.
    add_months: Template = Template("DATE_ADD(:x, :months, 'MONTH')")
    month: Template = Template("EXTRACT(MONTH FROM :x)")
    day_of_month: Template = Template("EXTRACT(DAY FROM :x)")
    hour: Template = Template("EXTRACT(HOUR FROM :x)")
    # :x, a zoned timestamp, as a plain one in :zone. None: only UTC can be asked for.
    in_zone: Template | None = None
    # Whether the timestamp :x has a zone, for a script, which cannot look. None: SQL cannot tell.
    is_zoned: Template | None = None
    zoned: Template = Template("CAST(:x AS TIMESTAMPTZ)")

    words: Words | None = None  # None: text features are refused
    lists: Lists | None = None

    # Arithmetic. A constant column must get its own value as mean and exactly 0 as variance;
    # a long running sum drifts too far for that.
    mean: Template = Template("CASE WHEN MIN(:x) = MAX(:x) THEN MIN(:x) ELSE AVG(:x) END")
    # None: there is no stable one-pass variance, so training takes two passes.
    variance: Template | None = Template(
        "CASE WHEN MIN(:x) = MAX(:x) THEN 0e0 ELSE VAR_POP(:x) END"
    )
    exp: Template = Template("EXP(:x)")
    greatest: str = "GREATEST"
    count_distinct_in_sample: Template = Template("COUNT(DISTINCT :x)")
    # 0 if :ok, which is never constant; otherwise an error that shows :message. Where plain
    # SQL cannot raise one, a failed cast quotes its input.
    require: Template = Template("CAST(CASE WHEN :ok THEN '0' ELSE :message END AS DOUBLE)")

    # Query shapes
    constant_rows: Callable[[Rows], Sql] | None = None  # None: a list of VALUES
    # As `reshape.unpivot`. None: a cross join to row numbers, and a CASE on them.
    unpivot: Callable[[Sql, Sequence[Sql], Rows], Sql] | None = None
    partitionable: Template = Template(":x")  # :x, a double, for PARTITION BY
    row_number: Template = Template("ROW_NUMBER() OVER ()")
    # Where a stage is computed afresh for each reader, row numbers may differ between them.
    # Such an engine gives a key made from a row's feature :values_, or its :names_and_values.
    content_key: Template | None = None
    # Whether a stage can be marked MATERIALIZED, and whether the rest must be marked NOT.
    marks_materialized: bool = False
    marks_not_materialized: bool = False
    # Its last clauses stop the planner from pasting a stage's expressions into each use.
    barrier: Template | None = None
    view_filters: Filters | None = None  # None: a view is written as any other query
    # A :query of aggregates, in one place, so that work on them needs no shuffle.
    gathered: Template = Template(":query")
    # Whether wide scoring joins its one row of parameters, or reads each by a scalar subquery.
    names_joined_columns: bool = True  # whether `t.x` is called x, even if another table has an x
    joins_parameters: bool = True
    constants: InlineWeights | None = None  # None: weights are always read from the model's table
    # Past these sizes a model is scored in the unpivoted layout.
    max_joins: int = 30
    max_parameters: int = 1_500
    # Small columns are counted in one GROUP BY while it has about this many groups at most.
    max_groups: int = 8_000

    # Tables
    writes: Writes = Writes()
    work_tables: WorkTables = WorkTables()
    dbt: DbtAdapter = DbtAdapter()
    catalog: Catalog | None = None  # None: the driver asks through its own API
    search_path: Template | None = None  # one text that decides what a bare name in a view means
    # Whether a bare name in a view is looked for in the view's schema, "first" or "only".
    views_search_own_schema: Literal["first", "only"] | None = None

    # Limits
    reads_files: bool = False
    splits_quoted_names: bool = False  # whether `a.b` is two parts, as a.b is
    folds_names: bool = False  # whether a name without quotes stands for its upper case
    max_name_bytes: int | None = None
    max_columns: int | None = None
    barred_in_columns: str | None = None  # a pattern of characters; `_` takes the place of each
    # A pattern of characters, and what a table needs if a column's name has one.
    properties_for_names: tuple[str, str] | None = None
    needs_schema: bool = False  # whether a bare table name is found only if the job sets a default
    # In bytes.
    max_statement: int | None = None
    max_view: int | None = None

    def table(self, name: str) -> TableName:
        """The table that a user means by `name`."""
        if self.splits_quoted_names and isinstance(name, str):
            name = name.replace("`", "")
        return TableName.parse(name, self.folds_names)

    def stored_name(self, name: str) -> str:
        """How a table's or column's name is stored if it is given without quotes."""
        return upper_if_plain(name) if self.folds_names else name

    def bare_table(self, name: str) -> TableName:
        """A table in the default schema, under a name that may hold dots."""
        return TableName((self.stored_name(name),), self.folds_names)

    def wall_time(self, x: Sql, zone: str = "UTC") -> Sql:
        """A timestamp that may have a zone, as a plain one in `zone`, and not in the session's."""
        if not (self.is_zoned and self.in_zone):
            return x
        convert = self.plain[Form.ZONED] if zone == "UTC" else self.in_zone
        holes = {"x": self.zoned(x=x)} | ({} if zone == "UTC" else {"zone": text(zone)})
        return case([(self.is_zoned(x=x), convert(**holes))], self.timestamp(x=x))

    def check(self, ability: Ability) -> None:
        if problem := self.too_old(self.gained_in.get(ability, ()), ability.value):
            raise SqlnbError(problem)

    def advice(self, wanted: Family, otherwise: str) -> str:
        """How to get a column of that family."""
        return (wanted.is_temporal and self.time_advice) or otherwise

    def too_old(self, least: Release, purpose: str) -> str | None:
        """A sentence, if the server is known to be older than `least`."""
        if self.release is None or self.release >= least:
            return None
        needed, found = (".".join(map(str, each)) for each in (least, self.release))
        return f"For {purpose}, sqlnb needs {self.name} {needed} or later, and this is {found}."
