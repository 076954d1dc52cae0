"""The steps of training, in order."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from sqlnb import boosting, store
from sqlnb.compiler.estimate import fitted_rows, model_rows
from sqlnb.compiler.rows import TrainingRows
from sqlnb.compiler.statistics import statistics, together
from sqlnb.compiler.survey import columns_of
from sqlnb.compiler.writing import ModelScript
from sqlnb.errors import SqlnbError, counted, listing
from sqlnb.kinds import Binned
from sqlnb.labels import find_class, in_order
from sqlnb.progress import Progress, silent
from sqlnb.runner import Runner, Workspace
from sqlnb.schema import Family, Source, TableName
from sqlnb.sources.matching import check_weights
from sqlnb.spec import Spec
from sqlnb.stages import Stages
from sqlnb.template import Sql
from sqlnb.training import review
from sqlnb.training.columns import EXCLUDED, Draft, draft
from sqlnb.training.cuts import find_edges
from sqlnb.training.options import Options
from sqlnb.training.survey import MANY_LEVELS, SAMPLE_ROWS, Survey, has_many_levels, survey


@dataclass(frozen=True)
class Trained:
    """A model that is counted and checked, and not yet stored."""

    table: TableName
    spec: Spec
    levels: Mapping[str, float] | None
    statistics: Sql
    notes: tuple[str, ...]
    rows: TrainingRows
    classes: Mapping[str, float]


@dataclass(frozen=True)
class Training:
    runner: Runner
    source: Source
    target: str
    name: str | None
    options: Options
    progress: Progress = silent

    @cached_property
    def _table(self) -> TableName:
        if self.name is None:
            return TableName((f"{self.source.column(self.target).name}_model",))
        return TableName.parse(self.name)

    def run(self) -> Trained:
        with self.runner.workspace(self._table) as workspace:
            trained = self._count(workspace)
            stages = Stages(self.runner.engine)
            if trained.spec.method == "boosted":
                fitted = boosting.fit(
                    self.runner,
                    workspace,
                    trained.rows,
                    trained.spec,
                    trained.classes,
                    self.progress,
                )
                rows = fitted_rows(fitted.spec, fitted.weights, stages)
                trained = replace(trained, notes=(*trained.notes, *fitted.notes))
            else:
                rows = model_rows(trained.spec, trained.statistics, stages)
            self.progress("Storing the model", 1, 1)
            store.write(self.runner, trained.table, rows)
        return trained

    def script(self) -> str:
        """The statements that count and store, for the kinds and bins that the data calls for."""
        with self.runner.workspace(self._table) as workspace:
            trained = self._count(workspace)
        script = ModelScript(self._table, self.runner.engine)
        source = self._steady(trained.spec, script.save)
        queries = statistics(trained.spec, self._rows(source, trained.spec), trained.levels)
        counts = together([script.save(query) for query in queries])
        return script.finish(model_rows(trained.spec, counts, Stages(self.runner.engine)))

    def _count(self, workspace: Workspace) -> Trained:
        runner, table = self.runner, self._table
        drafted = draft(self.source, self.target, self.options)
        spec = drafted.spec
        store.check_writable(runner, table)

        self.progress("Reading the source", 0, 1)
        source = self._steady(spec, workspace.save)
        rows = self._rows(source, spec)
        if rows.weight:
            check_weights(runner, source, rows.weight, spec.target)
        seen = survey(runner, source, drafted)
        review.refuse_many_classes(spec.target, seen.levels[spec.target.name])
        spec = self._cut(self._without(spec, seen.identifiers), drafted, rows)

        levels = _expected_levels(spec, seen)
        queries = statistics(spec, rows, levels)
        saved = []
        for done, query in enumerate(queries):
            self.progress("Counting", done, len(queries))
            saved.append(workspace.save(query))
        counts = together(saved)

        found = review.summarise(runner, spec, counts)
        spec = self._without(spec, _late_identifiers(spec, drafted, found))
        review.refuse_unusable(source, spec, found, spec.target.name not in drafted.unnamed)
        spec = self._with_priors(spec, list(found.classes))
        notes = (*_column_notes(spec, seen), *review.warnings(spec, found))
        classes = {c: found.classes[c] for c in in_order(list(found.classes), spec.target.family)}
        return Trained(table, spec, levels, counts, notes, rows, classes)

    def _steady(self, spec: Spec, save: Callable[[Sql], Sql]) -> Source:
        """The source or, if it may not be read twice, a copy of the columns in use."""
        if self.source.rereadable:
            return self.source
        names = [spec.target.name, *(f.name for f in spec.features), *filter(None, [spec.weight])]
        return replace(self.source, relation=save(columns_of(self.source, names)))

    def _rows(self, source: Source, spec: Spec) -> TrainingRows:
        weight = source.column(spec.weight) if spec.weight else None
        return TrainingRows(source, spec.target, weight, self.runner.engine)

    def _without(self, spec: Spec, dropped: Mapping[str, str]) -> Spec:
        features = tuple(feature for feature in spec.features if feature.name not in dropped)
        left_out = {**spec.left_out, **dropped}
        if not features:
            why = "".join(f"{n!r} is left out ({why}); " for n, why in list(left_out.items())[:5])
            raise SqlnbError(
                f"{self.source.title} has no column to learn from: {why}name one in `features`."
            )
        return replace(spec, features=features, left_out=left_out)

    def _cut(self, spec: Spec, drafted: Draft, rows: TrainingRows) -> Spec:
        features = {feature.name: feature for feature in spec.features}
        for done, (name, quantiles) in enumerate(drafted.to_cut.items()):
            self.progress(f"Finding bins for {name!r}", done, len(drafted.to_cut))
            kind = Binned(find_edges(self.runner, rows, rows.source.column(name), quantiles))
            reason = counted(len(kind.levels), "quantile bin" if quantiles else "supervised bin")
            features[name] = replace(features[name], kind=kind, reason=reason)
        return replace(spec, features=tuple(features.values()))

    def _with_priors(self, spec: Spec, classes: list[str]) -> Spec:
        given = self.options.priors
        if not isinstance(given, Mapping):
            return replace(spec, priors=given)
        priors = {find_class(label, classes, spec.target): float(p) for label, p in given.items()}
        if missing := sorted(set(classes) - priors.keys()):
            raise SqlnbError(f"The `priors` leave out {listing(missing)}; give one for each class.")
        return replace(spec, priors=priors)


def _expected_levels(spec: Spec, seen: Survey) -> dict[str, float] | None:
    if seen.sample_rows < SAMPLE_ROWS:
        return None
    bins = {f.name: len(f.kind.levels) for f in spec.features if isinstance(f.kind, Binned)}
    return {name: max(levels, 1) for name, levels in (seen.levels | bins).items()}


def _late_identifiers(spec: Spec, drafted: Draft, found: review.Summary) -> dict[str, str]:
    """Those whose first rows did not give them away."""
    rows = found.labelled_rows + found.unlabelled_rows
    return {
        feature.name: MANY_LEVELS
        for feature in spec.features
        if feature.family is Family.TEXT
        and feature.name in drafted.unnamed
        and (levels := found.levels.get(feature.name))
        and has_many_levels(rows, levels.values, levels.distinct)
    }


def _column_notes(spec: Spec, seen: Survey) -> Iterator[str]:
    for why in dict.fromkeys(spec.left_out.values()):
        if why != EXCLUDED:
            names = [name for name, reason in spec.left_out.items() if reason == why]
            yield f"Left out {listing(names)} ({why}). To use a column anyway, name its kind."
    if seen.codes:
        yield (
            f"The whole numbers in {listing(seen.codes)} look like codes, but were treated as "
            "amounts. Name a column in `categorical` if it is a code, or `gaussian` if not."
        )
