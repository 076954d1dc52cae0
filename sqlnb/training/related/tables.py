"""The related tables that a user named, checked against the database: what each is and may give."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from sqlnb.derived import RelatedTree
from sqlnb.derived.coverage import Coverage
from sqlnb.derived.tables import RelatedTable, Role
from sqlnb.errors import Doubt, SqlnbError, as_list, counted, listing
from sqlnb.features import Reader
from sqlnb.limits import MAX_RELATED_COLUMNS
from sqlnb.sources.coverage import Covered
from sqlnb.sources.identity import is_same_table
from sqlnb.sources.references import label_of
from sqlnb.sources.related import Related
from sqlnb.sources.times import holds_times
from sqlnb.syntax import Column, Family, Source
from sqlnb.training.columns import DATES, EXCLUDED, Draft, is_named_like_a_key
from sqlnb.training.related.clocks import just_under, with_clock, with_delay
from sqlnb.training.related.opening import OpenedTable, open_tables
from sqlnb.training.related.schema import RelatedSchema
from sqlnb.training.request import Training
from sqlnb.training.survey import MANY_LEVELS, count_levels, has_many_levels

_THE_LABEL = "the label, which may not be finished"
_SHORT_CONDITION = 30  # characters, which may stand in a name


async def describe_related(draft: Draft, training: Training) -> RelatedSchema:
    tables = list(training.options.related)
    describer, spec = _Describer(draft, training, tables), draft.spec
    for opened in await open_tables(tables, draft.source, draft, training):
        for top in describer.describe(opened, ()):
            names = [*top.on, *filter(None, [spec.time])]
            tree = RelatedTree(
                values=(),
                families={name: draft.source.column(name).family for name in names},
                time=spec.time,
                timezone=training.options.timezone,
                top=top,
            )
            describer.schema.trees.append(tree)
    schema = describer.schema
    for table, columns in schema.columns.items():
        by_name = {f"{table}: {column.name}": column.name for column in columns}
        excluded = schema.excluded_among(by_name, training.options)
        schema.leave_out(table, {by_name[name]: EXCLUDED for name in excluded})
    return schema


class _Describer:
    def __init__(self, draft: Draft, training: Training, tables: list[Related]) -> None:
        self._draft, self._options, self._runner = draft, training.options, training.runner
        self._tables = [each.table for top in tables for each in top.walk()]
        self._training, self.schema = training, RelatedSchema()
        self.schema.covered[None] = cache(self._source_coverage)

    def describe(
        self, opened: OpenedTable, above: tuple[RelatedTable, ...]
    ) -> Iterator[RelatedTable]:
        """The table and, if it holds earlier labels, a second use of it that waits for those."""
        given, table, on, time = opened.given, opened.table, opened.on, opened.time
        if (role := self._role(opened, above)) is None:
            return
        label = label_of(table, given.table)
        node = RelatedTable(
            name=self._name(given, label, above, list(on)),
            label=label,
            reference=given.table,  # type: ignore[arg-type]
            role=role,
            on={ours.name: theirs.name for ours, theirs in on.items()},
            types={},
            time=time.name if time else None,
            where=given.where,
            dialect=self._runner.engine.dialect if given.where else None,
        )
        node = self._with_clock(node, opened)
        self.schema.own |= {node.name} if opened.is_own else set()
        entities = self._training.entities
        if opened.is_own and entities and is_same_table(self._runner, given.table, entities):
            self.schema.overwritten.add(node.name)

        roles = [*on.values(), *filter(None, [time, *map(table.find, opened.links)])]
        others, conditioned = [c for c in table.columns if c not in roles], opened.conditioned
        used = self._usable(node, opened.rows, given, others, above)
        earlier_label = table.find(self._draft.spec.target.name)
        if earlier_label in roles or earlier_label in table.pick(given.excluded):
            earlier_label = None
        can_wait = time is not None and self._options.span is not None
        if earlier_label in conditioned and not can_wait:
            raise SqlnbError(
                f"The `where` of {table.mention} reads the label, which may not be finished; give "
                "that table a `time`, and training a `horizon`."
            )
        read = [*roles, *conditioned, *used, *filter(None, [earlier_label])]
        node = replace(node, types={column.name: [column.family, column.form] for column in read})
        node = self._waiting(node) if earlier_label in conditioned else node
        self._register(node, opened, used, above)
        nested = [each for child in opened.nested for each in self.describe(child, (*above, node))]
        yield replace(node, related=tuple(nested))
        if earlier_label and can_wait:
            finished = replace(self._waiting(node), name=f"finished {node.name}")
            self._register(finished, opened, [earlier_label], above)
            self.schema.labels_only.add(finished.name)
            self.schema.fixed[finished.name] = set(finished.types)
            yield finished

    def _source_coverage(self) -> Covered | None:
        draft, engine = self._draft, self._runner.engine
        coverage = Coverage.of(draft.source, [str(draft.spec.time)], engine, self._options.timezone)
        return self._runner.run(Covered.find(coverage, engine))

    def _register(
        self,
        node: RelatedTable,
        opened: OpenedTable,
        used: list[Column],
        above: tuple[RelatedTable, ...],
    ) -> None:
        given, table = opened.given, opened.table
        columns = {name: table.column(name) for name in node.types}
        families = {name: column.family for name, column in columns.items()}
        self.schema.readers[node.name] = Reader(
            table.relation, columns, families, self._runner.engine
        )
        self.schema.columns[node.name] = used
        is_vouched = given.fixed is True or given.time is False or self._draft.times is None
        fixed = table.columns if is_vouched else table.pick(as_list(given.fixed or None))
        self.schema.fixed[node.name] = {column.name for column in fixed}
        if timing := opened.timing:
            self.schema.covered[node.name] = lambda: timing.covered
        elif dated := [column.name for column in table.columns if column.family.is_temporal]:
            self.schema.dates[node.name] = dated[0]
        if given.windows is None:
            return
        if node.role is Role.LOOKUP or not any(each.time for each in (*above, node)):
            raise SqlnbError(f"{table.title} has no history, so it cannot have `windows`.")
        for span in given.spans:
            span.require_fits(str(self._draft.spec.time), self._has_numeric_times)
        self.schema.windows[node.name] = given.spans

    @property
    def _has_numeric_times(self) -> bool:
        return bool(self._draft.times and self._draft.times.is_numeric)

    def _name(
        self, given: Related, label: str, above: tuple[RelatedTable, ...], on: list[Column]
    ) -> str:
        taken = {name.casefold() for name in self.schema.readers}
        if given.name and given.name.casefold() in taken:
            raise SqlnbError(f"Two `related` tables are named {given.name!r}; change one.")
        if sum(is_same_table(self._runner, given.table, each) for each in self._tables) > 1:
            label = f"{above[-1].name} > {label}" if above else label
            if not above and {column.name for column in on} < set(self._draft.spec.key):
                label += f" by {' and '.join(column.name for column in on)}"
            if given.where and len(where := " ".join(given.where.split())) <= _SHORT_CONDITION:
                label += f" where {where}"
        name = given.name or label
        while name.casefold() in taken:
            name += "'"
        return name

    def _role(self, opened: OpenedTable, above: tuple[RelatedTable, ...]) -> Role | None:
        """None if it must be left out."""
        if opened.time:
            return Role.HISTORY
        if not opened.repeats_keys:
            return Role.LOOKUP
        if opened.needs_time(self._draft) and not self._is_timed(opened, above):
            return None
        return Role.PART

    def _is_timed(self, opened: OpenedTable, above: tuple[RelatedTable, ...]) -> bool:
        """Many rows with no time count from their parent's, if that has one."""
        rows, keys = opened.rows, opened.on.values()
        unused = rows.pick(opened.given.excluded) if any(each.time for each in above) else []
        likely = (column for column in opened.likely_times if column not in unused)
        dated = next((x.name for x in likely if holds_times(self._runner, rows, x)), None)
        problem = (
            f"{rows.title} has several rows for one {listing(c.name for c in keys)} and no time of "
            "its own, so rows from after the outcome"
        )
        way_out = (
            "Name its column of times"
            + (f", such as {dated!r}" if dated else "")
            + ", or if its rows were all known beforehand, give it `time=False`."
        )
        if all(each.role is Role.LOOKUP for each in above):  # which have no time to inherit
            if dated or not above:
                raise SqlnbError(f"{problem} would count. {way_out}")
            self.schema.notes.append(f"{problem} would count, and it was left out. {way_out}")
            return False
        if dated:
            self.schema.notes.append(Doubt(f"{problem} may count. {way_out}"))
        return True

    def _with_clock(self, node: RelatedTable, opened: OpenedTable) -> RelatedTable:
        """With how long after its time a row starts to count."""
        given, table, time, timing = opened.given, opened.table, opened.time, opened.timing
        if time is None or timing is None:
            if given.delay is not None:
                raise SqlnbError(f"{table.title} has no `time`, so it cannot have a `delay`.")
            return node
        if self._has_numeric_times:
            if (own := self.schema.covered[None]()) and timing.covered:
                own.require_same_units(timing.covered, self._draft.source.mention, table.mention)
        else:
            may_be_periods = given.delay is None and not opened.is_own
            node, period = with_clock(
                self._runner, node, time, timing, may_be_periods=may_be_periods
            )
            if period:
                self.schema.notes.append(
                    f"The dates of {table.mention} all start a period of {period}, so a row counts "
                    "once that is over. If it is known sooner, give that table a `delay`."
                )
        if delay := given.delay_span:
            delay.require_fits(time.name, self._has_numeric_times)
            return with_delay(node, delay)
        return node

    def _waiting(self, node: RelatedTable) -> RelatedTable:
        """A label counts from the moment at which its horizon ends."""
        assert self._options.span is not None
        span = self._options.span
        return replace(node, delay=max(node.delay, just_under(span.longest, span)))

    def _usable(
        self,
        node: RelatedTable,
        rows: Source,
        given: Related,
        columns: list[Column],
        above: tuple[RelatedTable, ...],
    ) -> list[Column]:
        is_sources = all(each.role is Role.LOOKUP for each in (*above, node))
        has_clock = (is_sources or any(each.time for each in above)) and self._draft.times
        takes_dates = node.role is Role.LOOKUP and has_clock and not self._has_numeric_times
        excluded, label = rows.pick(given.excluded), rows.find(self._draft.spec.target.name)

        def why_not(column: Column) -> str | None:
            if column in excluded or f"{node.name}: {column.name}" in self._options.exclude:
                return EXCLUDED
            if column == label:
                return _THE_LABEL
            if column.family is Family.OTHER or (column.family.is_temporal and not takes_dates):
                return DATES if column.family.is_temporal else "not numbers or text"
            is_identifier = column.family is Family.INTEGER and is_named_like_a_key(column)
            return "an identifier" if is_identifier else None

        reasons = {column: why_not(column) for column in columns}
        if is_sources:
            # In the source, a name that is one key's alone would repeat as a level does.
            texts = [c for c in columns if c.family is Family.TEXT and not reasons[c]]
            count, found = self._runner.run(count_levels(rows, texts, self._runner.engine))
            reasons |= {c: MANY_LEVELS for c in texts if has_many_levels(count, *found[c])}
        if sum(why is None for why in reasons.values()) > MAX_RELATED_COLUMNS:
            reasons |= self._useless(rows, [c for c, why in reasons.items() if why is None])
        used = [column for column, why in reasons.items() if why is None]
        if len(used) > MAX_RELATED_COLUMNS:
            raise SqlnbError(
                f"{rows.title} has {counted(len(used), 'column')} to build features from, and the "
                f"limit is {MAX_RELATED_COLUMNS}; leave some out with its `exclude=`."
            )
        self.schema.left_out |= {f"{node.name}: {c.name}": why for c, why in reasons.items() if why}
        return used

    def _useless(self, rows: Source, columns: list[Column]) -> dict[Column, str]:
        """Those that are empty, constant or identifiers, with why."""
        count, found = self._runner.run(count_levels(rows, columns, self._runner.engine))
        useless = {}
        for column, (values, levels) in found.items():
            if levels <= 1 and values in (0, count):
                useless[column] = "one value throughout, or none"
            elif column.family is Family.TEXT and has_many_levels(count, values, levels):
                useless[column] = MANY_LEVELS
        return useless
