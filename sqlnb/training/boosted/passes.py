"""One pass over the sample: score each row, and add up the loss's derivatives in each cell."""

from collections.abc import Sequence

import numpy as np

from sqlnb.drivers import Runner, Workspace, all_at_once, fetch
from sqlnb.syntax import Sql, Stages, Template
from sqlnb.syntax.reshape import unpivot
from sqlnb.syntax.trees import carried, integer, sums_of, total
from sqlnb.training.arrays import Array, fetch_numbers
from sqlnb.training.boosted import tuning
from sqlnb.training.boosted.cells import PARTS, Cells, group_of, layout_for
from sqlnb.training.boosted.coding import Columns, slices
from sqlnb.training.boosted.objective import LOSS_SCALE, Iterate, Sums, row_losses
from sqlnb.training.boosted.parameters import Parameters
from sqlnb.training.boosted.sample import Sample

_BY_TWO_GROUPS = Template("""
    SELECT a.cell * :groups + b.cell, :sums
    FROM :losses AS r JOIN :cells AS a ON a.id = r.id JOIN :cells AS b ON b.id = a.id
    WHERE a.term < b.term AND r.part = 0
    GROUP BY a.cell * :groups + b.cell
""")
_BY_PART = Template("SELECT r.part, :sums FROM :losses AS r GROUP BY r.part")


class Passes:
    def __init__(self, runner: Runner, workspace: Workspace, sample: Sample, classes: int) -> None:
        self._runner, self._workspace, self._classes = runner, workspace, classes
        self.sample, self.count = sample, 0
        self.validated: Parameters | None = None  # the last that the validation rows had not moved
        self._cells: Cells | None = None
        self._groups: dict[Columns, Sql] = {}

    def evaluate(self, parameters: Parameters) -> Iterate:
        cells, stages = self._cells_of(parameters), Stages(self._runner.engine)
        names = ["loss", *_derivatives(parameters)]
        query = stages.finish(cells.sums(self.losses(stages, parameters), names))
        sums = self._fetch(query, PARTS * (cells.count + 1), len(names))
        sums = sums.reshape(-1, PARTS, len(names))[1:]
        return _iterate(parameters, sums[cells.places(parameters.columns)])

    def compare(self, models: Sequence[Parameters]) -> list[Iterate]:
        """Several at once. Their sums have only the loss, and the intercept's cell."""
        self.count += 1
        return self._runner.run(all_at_once(map(self._totals, models)))

    async def _totals(self, parameters: Parameters) -> Iterate:
        stages, names = Stages(self._runner.engine), ["loss", *_derivatives(parameters)]
        query = _BY_PART(losses=self.losses(stages, parameters), sums=sums_of("r", names))
        rows = np.array(await fetch(stages.finish(query)), float)
        return _iterate(parameters, self._by_key(rows, PARTS)[None])

    def pair_derivatives(
        self, at: Parameters, codings: Columns, pairs: Sequence[Columns]
    ) -> dict[Columns, Array]:
        """For these pairs of `codings`, the training gradient and Hessian by cell and score."""
        groups = slices((len(coding.group_names) for coding in codings), first=0)
        size, names, stages = groups[-1].stop, _derivatives(at), Stages(self._runner.engine)
        query = _BY_TWO_GROUPS(
            cells=self._groups_of(codings, groups),
            losses=self.losses(stages, at),
            groups=integer(size),
            sums=sums_of("r", names),
        )
        sums = self._fetch(stages.finish(query), size * size, len(names)).reshape(size, size, -1)
        of, scores = dict(zip(codings, groups, strict=True)), len(at.intercept)
        return {(a, b): sums[of[a], of[b]].reshape(-1, 2, scores).swapaxes(0, 1) for a, b in pairs}

    def _fetch(self, query: Sql, keys: int, width: int) -> Array:
        self.count += 1
        return self._by_key(fetch_numbers(self._runner, query, 1 + width), keys)

    def _by_key(self, rows: Array, keys: int) -> Array:
        """The sums in each row, under the key that it starts with, in rows' worth of loss."""
        sums = np.zeros((keys, rows.shape[1] - 1))
        sums[rows[:, 0].astype(int)] = rows[:, 1:] * (self.sample.mean_weight / LOSS_SCALE)
        return sums

    def _cells_of(self, parameters: Parameters) -> Cells:
        """Those of terms that have been dropped stay, with no weight, to save a statement."""
        if self._cells is None or not self._cells.has(parameters.columns):
            if self._cells is not None:
                self._workspace.release(self._cells.table)
            engine = self._runner.engine
            layout = layout_for(engine, self.sample, len(parameters.intercept))
            self._cells = layout(self._workspace, engine, self.sample, parameters.columns)
        return self._cells

    def _groups_of(self, codings: Columns, groups: Sequence[slice]) -> Sql:
        """A row for each sampled row and column, with the row's group among all the columns'."""
        if codings not in self._groups:
            each = [
                {"term": integer(i), "cell": total([group_of(coding), integer(groups[i].start)])}
                for i, coding in enumerate(codings)
            ]
            query = unpivot(self.sample.table, carried("w", ["id"]), each, self._runner.engine)
            self._groups[codings] = self._workspace.save_if_large(
                query, self.sample.rows * len(each)
            )
        return self._groups[codings]

    def losses(self, stages: Stages, parameters: Parameters) -> Sql:
        cells = self._cells_of(parameters)
        weights = np.zeros((cells.count, len(parameters.intercept)))
        weights[cells.places(parameters.columns)] = parameters.weights
        return row_losses(stages, cells.scored(stages, weights), self._classes, weights.shape[1])


def _iterate(parameters: Parameters, sums: Array) -> Iterate:
    """From sums by cell and part. Every row is in the intercept's cell, which so has the loss."""
    training, *others = (Sums(x[0, 0], *np.hsplit(x[:, 1:], 2)) for x in sums.swapaxes(0, 1))
    return Iterate(parameters, training.with_floor(tuning.HESSIAN_FLOOR), *others)


def _derivatives(parameters: Parameters) -> list[str]:
    return [f"{letter}{k}" for letter in "gh" for k in range(len(parameters.intercept))]
