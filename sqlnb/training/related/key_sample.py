"""All the rows that a tree of related tables has for a sample of its keys, and who shares them."""

from dataclasses import replace
from math import ceil

from sqlglot import exp

from sqlnb.derived import RelatedTree
from sqlnb.derived.coverage import NEVER
from sqlnb.derived.joins import Joins, same
from sqlnb.derived.tables import Path, RelatedTable, Role
from sqlnb.derived.times import as_number, start_of_day
from sqlnb.drivers import Workspace, fetch
from sqlnb.errors import SqlnbError
from sqlnb.features.values import SavedRows
from sqlnb.sources.coverage import Covered
from sqlnb.syntax import Engine, Sql, Stages, Template
from sqlnb.syntax.trees import aliased, carried, double, integer, ref, select
from sqlnb.training.columns import Draft
from sqlnb.training.related import tuning
from sqlnb.training.related.schema import RelatedSchema

_EVERY_NTH = Template("""
    SELECT :keys, CAST(:never AS DOUBLE) AS t FROM (
        SELECT :keys, ROW_NUMBER() OVER (ORDER BY :groups) AS place
        FROM (SELECT DISTINCT :keys FROM :rows AS r) AS r
    ) AS r
    WHERE (r.place - 1) % :step = 0
""")
_OF_KEYS = Template("SELECT r.* FROM :rows AS r JOIN :keys AS k ON :same")
# With no `key`, only rows of the same day are sure to be of different people.
_ROW_OF_DAY = Template("ROW_NUMBER() OVER (PARTITION BY :links, :day ORDER BY :day)")
_WHOSE = Template("""
    SELECT r.*, w.who AS who, w.sharers AS sharers FROM :rows AS r JOIN (
        SELECT :keys, MIN(r.who) AS who, COUNT(DISTINCT r.who) AS sharers FROM :asking AS r
        GROUP BY :groups
    ) AS w ON :same
""")
_SHARED_ROWS = Template("""
    SELECT SUM(CASE WHEN l.is_linked = 1 AND (l.served >= :least OR l.sharers >= :least)
                    THEN l.n ELSE 0 END), SUM(l.n)
    FROM (
        SELECT COUNT(*) AS n, COUNT(DISTINCT r.who) AS served, MAX(r.sharers) AS sharers,
               MAX(CASE WHEN :link IS NULL THEN 0 ELSE 1 END) AS is_linked
        FROM :rows AS r GROUP BY :links
    ) AS l
""")
_NEARLY_ALL_HAVE_ROWS = Template("""
    SELECT CASE WHEN 10 * SUM(CASE WHEN k.n > 0 THEN 1 ELSE 0 END) >= 9 * COUNT(*)
                THEN 1 ELSE 0 END
    FROM :counts AS k
""")


class KeySample:
    """Its rows meet no table's `where`, as that may read a column which is in doubt. Of a key
    of several columns, `owner` is the one that says whose row it is.
    """

    def __init__(
        self,
        engine: Engine,
        workspace: Workspace,
        draft: Draft,
        tree: RelatedTree,
        schema: RelatedSchema,
        owner: str | None,
    ) -> None:
        self.engine, self.schema, self.horizon = engine, schema, draft.spec.horizon
        self.tree, self._filtered = replace(tree, top=_unfiltered(tree.top)), tree
        self.workspace, self._key = workspace, owner or next(iter(draft.spec.key), None)
        self._row = replace(draft.rows(engine).reader, related=schema.readers)
        tables = {name: path.table for name, path in tree.paths.items()}
        self._wanted = {
            name: list(dict.fromkeys([*schema.read(x), *schema.unvouched(x), *x.links]))
            for name, x in tables.items()
        }
        self._saved: dict[tuple[str, str], Sql] = {}

    def joins(self) -> Joins:
        row = self._row.with_saved_rows(self._saved)
        return self.tree.joins(row, self._wanted, Stages(self.engine))

    def hand_over(self, kept: RelatedTable | None) -> SavedRows:
        """The saved rows that are all of those of the tree that is `kept`, as those of a
        small table are. The others are released.
        """
        roots = {key: self.tree.paths[key[0]].root for key in self._saved}
        whole = {
            key: self._saved[key]
            for key, root in roots.items()
            if kept == self.tree.top and root.clock and self._step(root) == 1
        }
        self.workspace.release(*(rows for key, rows in self._saved.items() if key not in whole))
        return whole

    def covered(self, owner: Path | None) -> Covered | None:
        """Of the times of a table with many rows, or for None of the source's."""
        if owner is None:
            return self.schema.covered[None]()
        return self.schema.covered[owner.clock.name]() if owner.clock else None

    def rows(self, owner: Path | None) -> Sql:
        """Of a table with many rows, or for None of the source: the keys, `t` and the fields."""
        if owner is None:
            rows, step = self._source_rows(), self._step(None)
            keys = _every_nth(rows, ["k1"], step)
            return _OF_KEYS(rows=rows, keys=keys, same=same("r", {"k1": ref("k", "k1")}))
        if (key := self.joins().saved_as(owner)) not in self._saved:
            if owner.above:
                self.rows(owner.above)
            joins = self.joins()
            if owner.above is None and owner.clock:
                every = replace(self.joins(), of_all_keys=True, wanted={owner.table.name: []})
                rows = _finished(every, every.rows(owner))
                keys = _every_nth(rows, joins.key_names(owner), self._step(owner))
                joins = replace(joins, of_keys={owner.table.name: keys})
            self._saved[key] = self.workspace.save(_finished(joins, joins.rows(owner)))
        return self._saved[key]

    async def is_shared(self, path: Path) -> bool:
        """Whether most of the rows above this table join a row of it that serves many keys."""
        if (owner := path.above) is None:
            return await self._mostly_shared(path, self._source_rows(path))
        if await self._mostly_shared(path, self._whose(owner, self.rows(owner))):
            return True
        if path.table.role is not Role.LOOKUP or self._step(owner.root) == 1:
            return False
        # A sample has fewer of the keys that a row serves.
        joins = self.tree.joins(self._row, self._wanted, Stages(self.engine))
        return await self._mostly_shared(
            path, self._whose(owner, _finished(joins, joins.rows(owner)))
        )

    async def has_nearly_all_keys(self, path: Path) -> bool:
        """Whether 9 in 10 of the source's keys have a row in this table."""
        joins = self.tree.joins(self._row, {path.table.name: []}, Stages(self.engine))
        joins = replace(joins, of_all_keys=True)
        query = _NEARLY_ALL_HAVE_ROWS(counts=joins.row_counts(path, joins.rows(path)))
        return bool((await fetch(joins.stages.finish(query)))[0][0])

    async def refuse_shared_histories(self) -> None:
        """A nested table's rows count once for each key that reaches them."""
        for name, path in self.tree.paths.items():
            if path.owner != path or not path.above or not await self.is_shared(path):
                continue
            joins = self._filtered.joins(self._row, {name: []}, Stages(self.engine))
            query = joins.stages.finish(joins.sizes(self._filtered.paths[name]))
            joined, alone = (float(x or 0) for x in (await fetch(query))[0])
            if joined > max(tuning.MOST_GROWTH * alone, tuning.ROWS_OF_ANY_JOIN):
                raise SqlnbError(
                    f"Many keys share the rows of {name!r}, and each would need a copy: "
                    f"{joined:,.0f} rows from {alone:,.0f}. A shared history cannot be nested in "
                    f"{path.above.table.name!r}; relate it to a column of the source, or add its "
                    "totals to that table in a view."
                )

    def _step(self, owner: Path | None) -> int:
        covered = self.covered(owner)
        return ceil(covered.rows / tuning.SURVEYED_ROWS) if covered else 1

    def _links(self, path: Path) -> list[Sql]:
        """The columns of the rows `r` above this table by which it is joined."""
        if path.parent is None:
            return [ref("r", f"link{i}") for i in range(len(path.table.on))]
        return [ref("r", self.joins().field(path.parent.table.name, x)) for x in path.table.on]

    def _source_rows(self, shared: Path | None = None) -> Sql:
        """With the fields of its look-ups, and `who` for the test whether one is `shared`."""
        joins, row, top = self.joins(), self._row, self.tree.top
        links = [row[name].level() for name in top.on]
        values = {f"link{i}": x for i, x in enumerate(links)}
        values["k1"] = row[self._key].level() if self._key else links[0]
        values["t"] = as_number(row[str(self.tree.time)], self.tree.timezone)
        values |= {
            joins.field(name, column): joins.looked_up(name, column)
            for name, path in self.tree.paths.items()
            for column in (self._wanted[name] if path.owner is None else ())
        }
        query = select(aliased(values), row.relation, "src")
        query.set("joins", joins.source_joins())
        rows = exp.Subquery(this=joins.stages.finish(query))
        if shared is None:
            return rows
        day = start_of_day(ref("r", "t")) if self.tree.unit != 1 else ref("r", "t")
        who = ref("r", "k1") if self._key else _ROW_OF_DAY(links=self._links(shared), day=day)
        kept = [*carried("r", values), *aliased({"who": who, "sharers": integer(1)})]
        return select(kept, rows, "r")

    def _whose(self, owner: Path, rows: Sql) -> Sql:
        """With one of the source's keys that reach each row, and how many do."""
        joins = self.joins()
        keys, values = joins.key_names(owner), joins.asking(owner)
        values["who"] = self._row[self._key].level() if self._key else values["k1"]
        asking = select(aliased({x: values[x] for x in [*keys, "who"]}), self._row.relation, "src")
        asking.set("joins", joins.source_joins())
        return _WHOSE(
            rows=rows,
            asking=joins.stages.finish(asking),
            keys=carried("r", keys),
            groups=[ref("r", key) for key in keys],
            same=same("r", {key: ref("w", key) for key in keys}),
        )

    async def _mostly_shared(self, path: Path, rows: Sql) -> bool:
        links, least = self._links(path), integer(tuning.SHARING_KEYS)
        query = _SHARED_ROWS(rows=rows, links=links, link=links[0], least=least)
        shared, total = (float(x or 0) for x in (await fetch(query))[0])
        return 2 * shared > total


def _unfiltered(table: RelatedTable) -> RelatedTable:
    """A look-up keeps its condition, without which it may have several rows for a key."""
    where = table.where if table.role is Role.LOOKUP else None
    return replace(table, where=where, related=tuple(map(_unfiltered, table.related)))


def _finished(joins: Joins, rows: Sql) -> Sql:
    return joins.stages.finish(select([exp.Star()], rows, "r"))


def _every_nth(rows: Sql, keys: list[str], step: int) -> Sql:
    return _EVERY_NTH(
        rows=rows,
        keys=carried("r", keys),
        groups=[ref("r", key) for key in keys],
        step=integer(step),
        never=double(NEVER),
    )
