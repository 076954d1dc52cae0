"""The related tables as training knows them, and the columns that each may give."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from sqlnb.derived import RelatedTree
from sqlnb.derived.joins import Joins
from sqlnb.derived.tables import RelatedTable, Role
from sqlnb.features import Reader
from sqlnb.sources.coverage import Covered
from sqlnb.spans import Span
from sqlnb.syntax import Column, Family, Sql, Stages
from sqlnb.training.options import Options


@dataclass
class RelatedSchema:
    """All but `trees` are by the tables' names."""

    trees: list[RelatedTree] = field(default_factory=list)  # with no values yet
    readers: dict[str, Reader] = field(default_factory=dict)
    columns: dict[str, list[Column]] = field(default_factory=dict)  # to build features from
    windows: dict[str, list[Span]] = field(default_factory=dict)  # if they were given
    labels_only: set[str] = field(default_factory=set)  # those that are read for earlier labels
    own: set[str] = field(default_factory=set)  # those that the source's rows are made from
    overwritten: set[str] = field(default_factory=set)  # those known to hold today's values
    fixed: dict[str, set[str]] = field(default_factory=dict)  # the columns that are vouched for
    dates: dict[str, str] = field(default_factory=dict)  # a column that might be a table's time
    # Found when first needed. That of None is the source's.
    covered: dict[str | None, Callable[[], Covered | None]] = field(default_factory=dict)
    saved_rows: dict[tuple[str, str], Sql] = field(default_factory=dict)  # if the survey has all
    left_out: dict[str, str] = field(default_factory=dict)  # "table: column", and why
    notes: list[str] = field(default_factory=list)

    def joins(self, tree: RelatedTree, row: Reader) -> Joins:
        """With the columns to build features from."""
        wanted = {name: [column.name for column in self.columns[name]] for name in tree.paths}
        return tree.joins(row, wanted, Stages(row.engine))

    def read(self, table: RelatedTable) -> list[str]:
        """Its columns that give values, and those in its `where`."""
        return [*(column.name for column in self.columns[table.name]), *table.conditioned]

    def unvouched(self, table: RelatedTable) -> list[str]:
        """Its columns that reach a model, as values or by choosing rows, and are not `fixed`."""
        is_lookup = table.role is Role.LOOKUP
        links = [
            x for each in table.related if is_lookup or each.role is Role.LOOKUP for x in each.on
        ]
        names = [*self.read(table), *links]
        known = {*self.fixed[table.name], *table.on.values(), table.time}
        usable = (name for name in names if table.types[name][0] != Family.OTHER)
        return [name for name in dict.fromkeys(usable) if name not in known]

    def leave_out(self, table: str, columns: Mapping[str, str]) -> None:
        """`columns` says why for each."""
        self.columns[table] = [each for each in self.columns[table] if each.name not in columns]
        self.left_out |= {f"{table}: {name}": why for name, why in columns.items()}

    def excluded_among(self, names: Iterable[str], options: Options) -> list[str]:
        """Of names such as "orders: status". One whose table has gone, as when it was renamed,
        stands for the same in any table.
        """
        parts = (name.partition(": ") for name in options.exclude)
        prefixes = {*self.readers, *options.dates}
        anywhere = {rest for table, _, rest in parts if rest and table not in prefixes}
        return [x for x in names if x in options.exclude or x.partition(": ")[2] in anywhere]
