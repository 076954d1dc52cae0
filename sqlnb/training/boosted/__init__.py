"""The boosted method: the same lookups as naive Bayes, with weights fitted to log loss."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf

import numpy as np

from sqlnb.drivers import Runner, Workspace
from sqlnb.errors import SqlnbError, counted, listing
from sqlnb.models import Spec
from sqlnb.models.labels import class_to_list
from sqlnb.models.record import Figures
from sqlnb.syntax import Sql, Stages
from sqlnb.training import leaks
from sqlnb.training.boosted import output, tuning
from sqlnb.training.boosted.coded_rows import coded_rows
from sqlnb.training.boosted.coding import Coding, cell_count
from sqlnb.training.boosted.columns import prepare, strongest
from sqlnb.training.boosted.levels import Levels
from sqlnb.training.boosted.merging import in_one_block
from sqlnb.training.boosted.passes import Passes
from sqlnb.training.boosted.rounding import with_round_edges
from sqlnb.training.boosted.rounds import boost
from sqlnb.training.boosted.structure import requested_structure
from sqlnb.training.boosted.validation import on_validation_rows
from sqlnb.training.progress import Progress
from sqlnb.training.recording import figures_of
from sqlnb.training.statistics import Counted

_VALIDATION_ROWS = (
    "{} rows, scored before they joined the fit. They helped to choose its inputs, so a backtest "
    "may give a little less."
)


@dataclass(frozen=True)
class Boosted:
    spec: Spec
    weights: Sql  # as `counting.estimate.fitted` describes
    notes: tuple[str, ...] = ()
    unseen: Figures | None = None  # of the validation rows, if they were asked for


def fit(
    runner: Runner, workspace: Workspace, found: Counted, progress: Progress, is_judged: bool
) -> Boosted:
    spec, classes = found.spec, found.classes
    _check_limits(spec, len(classes))
    ready = prepare(runner, workspace, found, progress)
    codings, sample = ready.codings, ready.sample
    passes = Passes(runner, workspace, sample, len(classes))
    varied = codings if ready.varied else []
    structure = requested_structure(found, varied)
    parameters = boost(passes, varied, ready.classes, ready.budget, structure, progress)

    weights, terms, notes = output.by_class(parameters, sample.rates), parameters.columns, []
    used = {coding.number for columns in terms for coding in columns}
    if flat := [coding.feature.name for coding in structure.signs if coding.number not in used]:
        notes.append(
            f"Left out {listing(flat)}: the chance of {spec.positive or next(iter(classes))!r} "
            "does not go the way that was asked, or hardly moves. `positive` names the class."
        )
    if not terms:
        # A model needs a feature, if only one whose weights are zero.
        (coding,) = strongest(codings, 1)
        terms = [
            (
                in_one_block(coding, structure)
                if coding.is_binned and coding not in structure.given
                else coding,
            )
        ]
        weights = np.vstack([weights, np.zeros((cell_count(terms[0]), len(classes)))])
        notes.append(f"No column helps to predict {spec.target.name!r}; every row gets the priors.")
    if len(codings) < ready.varied:
        notes.append(
            f"Only the {len(codings)} of {counted(ready.varied, 'column')} that say most on their "
            "own were fitted. Choose others with `features`."
        )
    if found.totals.labelled_rows >= leaks.LEAST_ROWS:
        telling = (c for c in varied if not c.is_text and leaks.counts_tell(c.axis.counts.tolist()))
        notes += [leaks.warning(coding.feature.name) for coding in telling]
    terms, recoded = with_round_edges(terms, codings, ready.histograms, structure)
    final = output.final_spec(spec, terms, list(found.rows.reader.columns))
    usual = {**ready.medians, **spec.medians}
    final = replace(final, medians={name: usual[name] for name in final.values if name in usual})
    coded = _coded_again(runner, workspace, found, recoded, ready.levels)
    query = output.weight_rows(
        workspace, runner.engine, final, classes, terms, weights, coded, ready.levels
    )
    # It is read as the model is replaced. A source may read that model, but a derived copy cannot.
    values = found.totals.labelled_rows * len(terms) if found.draft.derives else inf
    table = workspace.save_if_large(query, values)
    # These three change the weights after the validation rows have joined the fit.
    is_alike = not (structure.signs or structure.max_bins or spec.priors)
    if not (judged := is_judged and is_alike and on_validation_rows(runner, passes)):
        return Boosted(final, table, tuple(notes))
    rows = _VALIDATION_ROWS.format("The latest" if sample.is_split_by_time else "Some keys'")
    listed = list(classes).index(class_to_list(classes, spec.positive))
    return Boosted(final, table, tuple(notes), figures_of(judged, listed, rows))


def _coded_again(
    runner: Runner, workspace: Workspace, found: Counted, codings: Sequence[Coding], levels: Levels
) -> Sql:
    """All labelled rows, so that they are counted by the final edges."""
    rows, stages = replace(found.rows, classes=list(found.classes)), Stages(runner.engine)
    query = coded_rows(stages, rows, codings, levels, {}, found.totals.labelled_rows)
    return workspace.save_if_large(stages.finish(query), found.totals.labelled_rows * len(codings))


def _check_limits(spec: Spec, classes: int) -> None:
    if classes > tuning.MAX_CLASSES:
        raise SqlnbError(
            f"Target {spec.target.name!r} has {counted(classes, 'class')}, and the boosted "
            f"`method` takes up to {tuning.MAX_CLASSES}; merge some, or use the classic one."
        )
    if len(spec.features) * classes > tuning.MAX_SLOTS:
        raise SqlnbError(
            f"With {counted(classes, 'class')} the boosted `method` takes up to "
            f"{counted(tuning.MAX_SLOTS // classes, 'feature')}, not {len(spec.features):,}; "
            "choose some with `features` or `exclude`."
        )
