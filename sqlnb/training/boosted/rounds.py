"""The order of the work: columns, then pairs while the validation loss falls, then all rows."""

from collections.abc import Sequence
from dataclasses import replace

from sqlnb.training.arrays import Array
from sqlnb.training.boosted import pruning, tuning
from sqlnb.training.boosted.blending import blended
from sqlnb.training.boosted.coding import Coding
from sqlnb.training.boosted.directions import enforce_directions
from sqlnb.training.boosted.lbfgs import Descent, minimise, with_last_step
from sqlnb.training.boosted.merging import only, renamed, tied
from sqlnb.training.boosted.objective import Iterate
from sqlnb.training.boosted.pairs import candidates, with_best_pairs, with_pairs
from sqlnb.training.boosted.parameters import Parameters
from sqlnb.training.boosted.passes import Passes
from sqlnb.training.boosted.shapes import Shape, affordable_shape, size
from sqlnb.training.boosted.start import naive_bayes
from sqlnb.training.boosted.structure import Structure
from sqlnb.training.boosted.tuning import Budget
from sqlnb.training.boosted.variances import with_new_variances, with_validated_scales
from sqlnb.training.progress import Progress

MAX_PASSES = sum(
    [
        (1 + tuning.PAIR_ROUNDS) * (1 + 3 * tuning.STEPS_PER_CYCLE),  # columns, then pairs
        1 + tuning.STEPS_PER_CYCLE,  # dropping the columns that mislead
        2,  # choosing a size
        tuning.FINAL_STEPS,
        1 + tuning.MERGING_STEPS,
        1,  # blending
    ]
)
_PASSES_FOR_DIRECTIONS = (tuning.MERGING_ROUNDS - 1) * (1 + tuning.MERGING_STEPS)


def boost(
    passes: Passes,
    codings: Sequence[Coding],
    classes: Array,
    budget: Budget,
    structure: Structure,
    progress: Progress,
) -> Parameters:
    """The fitted parameters. `classes` is each class's weight in the sample."""
    rounds = _Rounds(passes, budget, structure, progress)
    fit = rounds.add_pairs(rounds.fit_columns(codings, classes))
    fit, price = rounds.set_price(fit)
    fit, shape = rounds.merge(rounds.fit_all_rows(fit), price)
    return rounds.settle(fit, shape, classes)


class _Rounds:
    def __init__(
        self, passes: Passes, budget: Budget, structure: Structure, progress: Progress
    ) -> None:
        self._passes, self._budget, self._structure, self._progress = (
            passes,
            budget,
            structure,
            progress,
        )
        self._doing = "fitting the columns"

    def fit_columns(self, codings: Sequence[Coding], classes: Array) -> Descent:
        fit = Descent(self._evaluate(naive_bayes(codings, classes)))
        fit = self._cycle(fit, tuning.FIRST_TOLERANCE)
        for _ in range(2):
            fit = fit.resumed(with_validated_scales(fit, ["text"]))
            fit = self._cycle(fit.resumed(with_new_variances(fit.at)), tuning.TOLERANCE)
        if self._passes.sample.is_split_by_time:
            lean = pruning.drop_misleading_terms(self._evaluate, fit.at, self._structure.required)
            fit = fit if lean is fit.at else self._cycle(fit.resumed(lean), tuning.TOLERANCE)
        return fit

    def add_pairs(self, fit: Descent) -> Descent:
        paired = candidates(
            fit.at.parameters, self._budget.paired_columns(self._passes.sample.rows)
        )
        self._doing = "fitting pairs"
        if self._structure.pairs:
            start = self._evaluate(
                with_pairs(fit.at.parameters, self._structure.pairs, self._budget)
            )
            return self._fit_pairs(fit.resumed(start), fit.at.validation.recalibrated.loss)
        for _ in range(tuning.PAIR_ROUNDS):
            self._report()
            found = sum(len(columns) == 2 for columns in fit.at.parameters.columns)
            most = min(self._budget.new_pairs, self._structure.max_pairs - found)
            if not (wider := with_best_pairs(self._passes, fit.at, paired, self._budget, most)):
                break
            before = fit.at.validation.recalibrated.loss
            trial = self._fit_pairs(fit.resumed(wider), before)
            gain = before - trial.at.validation.recalibrated.loss
            if fit.at.is_validated and gain < tuning.least_gain(before):
                break
            fit = trial
            if gain < tuning.MIN_SHARE_FOR_MORE_PAIRS * before:
                break
        return fit

    def set_price(self, fit: Descent) -> tuple[Descent, float]:
        """Without the terms that do not pay; and a weight's price, as a share of the loss."""
        self._doing = "choosing a size"
        fit = fit.resumed(with_validated_scales(fit, ["text"]))
        at = fit.at
        price, shape = pruning.validated_price(self._compare, at, self._structure)
        self._passes.validated = tied(at, shape) if at.is_validated else None
        if len(shape) < len(at.parameters.terms):
            fit = fit.resumed(self._evaluate(only(at, shape)))
        return fit, price / max(at.training.loss, 1)

    def fit_all_rows(self, fit: Descent) -> Descent:
        self._doing = "fitting to all rows"
        fit = fit.pooled()
        # Where the classes are far apart, a few wrong new rows would call for boundless weights.
        if (new := with_new_variances(fit.at)).penalty * tuning.MAX_PENALTY_FALL > fit.at.penalty:
            fit = fit.resumed(new)
        return self._finish(fit, tuning.FINAL_STEPS)

    def merge(self, fit: Descent, relative_price: float) -> tuple[Descent, Shape]:
        """Fitting merged bins again may turn a step the wrong way, which calls for more merging."""
        self._doing = "merging bins"
        price, shape = relative_price * max(fit.at.training.loss, 1), Shape()
        for _ in range(tuning.MERGING_ROUNDS if self._structure.signs else 1):
            before, shape = shape, affordable_shape(fit.at, self._structure, price, shape)
            if before and size(shape, self._structure) == size(before, self._structure):
                return fit, before
            start = fit.resumed(self._evaluate_all(tied(fit.at, shape)))
            fit = self._finish(start, tuning.MERGING_STEPS)
        return fit, shape

    def settle(self, fit: Descent, shape: Shape, classes: Array) -> Parameters:
        """The last weights, as they were asked for."""
        self._doing = "comparing with naive Bayes"
        last = replace(fit.at, parameters=blended(self._compare, fit.at, classes))
        directed = enforce_directions(last, shape, self._structure.signs)
        return renamed(directed, shape, self._structure)

    def _fit_pairs(self, fit: Descent, before: float) -> Descent:
        fit = self._cycle(fit, tuning.FIRST_TOLERANCE)
        fit = self._cycle(fit.resumed(with_new_variances(fit.at)), tuning.TOLERANCE)
        if fit.at.validation.recalibrated.loss > before:
            return fit
        return self._cycle(
            fit.resumed(with_validated_scales(fit, ["column", "pair"])), tuning.TOLERANCE
        )

    def _cycle(self, fit: Descent, tolerance: float) -> Descent:
        """The steps between two changes of the prior variances."""
        return minimise(self._evaluate, fit, tuning.STEPS_PER_CYCLE, tolerance)

    def _finish(self, fit: Descent, steps: int) -> Descent:
        """On all rows."""
        return with_last_step(minimise(self._evaluate_all, fit, steps, tuning.TOLERANCE))

    def _evaluate(self, parameters: Parameters) -> Iterate:
        self._report()
        return self._passes.evaluate(parameters)

    def _compare(self, models: Sequence[Parameters]) -> list[Iterate]:
        self._report()
        return self._passes.compare(models)

    def _evaluate_all(self, parameters: Parameters) -> Iterate:
        return self._evaluate(parameters).pooled()

    def _report(self) -> None:
        done = self._passes.count
        most = MAX_PASSES + _PASSES_FOR_DIRECTIONS * bool(self._structure.signs)
        self._progress(f"Round {done + 1}: {self._doing}", done, max(most, done + 1))
