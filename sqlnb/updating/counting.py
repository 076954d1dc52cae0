"""New rows counted as an existing model counts them, and pooled statistics made a model again."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from sqlnb.counting import pooling, totals
from sqlnb.counting.estimate import Unsaved, estimated
from sqlnb.counting.rows import TrainingRows, steady_source
from sqlnb.counting.statistics import statistics, together
from sqlnb.derived.tables import Role
from sqlnb.drivers import Runner, Workspace
from sqlnb.errors import SqlnbError, counted, listing
from sqlnb.legacy.spelling import as_first_spelt
from sqlnb.limits import MAX_CLASSES
from sqlnb.models import Spec, StoredModel, decisions
from sqlnb.models.labels import parse_value
from sqlnb.models.methods import method_of
from sqlnb.sources.matching import check_weights, label_column, reader_for
from sqlnb.syntax import Source, Sql
from sqlnb.training.review import refuse_oversized
from sqlnb.training.statistics import summarise


@dataclass(frozen=True)
class NewRows:
    statistics: Sql
    rows: int
    new_classes: Mapping[str, int]  # the rows of each
    notes: tuple[str, ...]


def require_counts(model: StoredModel, verb: str, subtracts: bool = False) -> None:
    if not method_of(model.spec).pools:
        raise SqlnbError(
            f"Model {str(model.table)!r} is {model.spec.method}: its weights were fitted to all "
            f"rows together and are not sums of counts, so no exact {verb} is possible; `retrain` "
            "it."
        )
    for tree in model.spec.related:
        # Rows that came late would change what is subtracted, though not what is added.
        for path in tree.used(tree.among(model.spec.values)):
            is_dated = path.clock and path.table.role is not Role.LOOKUP
            if subtracts or not is_dated:
                why = "may have changed since" if is_dated else "has no `time`, and so changes"
                raise SqlnbError(
                    f"Model {str(model.table)!r} counts rows of the `related` table "
                    f"{path.table.name!r}, which {why}; no exact {verb} is possible, so "
                    "`retrain` it."
                )


def level_counts(runner: Runner, model: StoredModel) -> dict[str, float]:
    return {name: max(n, 1) for name, n in runner.fetch(pooling.level_counts(model))}


def count(runner: Runner, workspace: Workspace, model: StoredModel, source: Source) -> NewRows:
    spec = model.spec
    label = label_column(runner, model, source, "to learn from; give labelled rows")
    reader_for(model, source, runner)  # a missing column is reported before any work
    source = steady_source(source, spec, workspace.save)
    reader = reader_for(model, source, runner).with_columns({spec.target.name: label})
    if spec.related:
        reader = replace(reader, relation=workspace.save(reader.relation.this))
    if spec.weight:
        reader = reader.with_columns({spec.weight: source.column(spec.weight)})
        check_weights(runner, source, source.column(spec.weight), source.column(spec.target.name))
    rows = TrainingRows(reader, spec.target.name, spec.weight)
    levels = level_counts(runner, model) | {spec.target.name: len(model.classes)}
    saved = [workspace.save(query) for query in statistics(spec, rows, levels)]
    counts = rows.engine.gathered(query=together(saved))

    sizes = {label: n for label, n, _ in runner.fetch(totals.classes(counts, MAX_CLASSES + 2))}
    unlabelled = sizes.pop(None, 0)
    new_classes = {level: n for level, n in sorted(sizes.items()) if level not in model.classes}
    for level in new_classes:
        try:
            parse_value(level, spec.target.family)
        except ValueError:
            raise SqlnbError(
                f"Model {str(model.table)!r} has {spec.target.family} labels, and {level!r} is "
                "not one; cast the column, or `train` again."
            ) from None
    notes = [f"Left out {counted(unlabelled, 'row')} with no {spec.target.name!r}."] * bool(
        unlabelled
    )
    notes += [f"{source.title} has no labelled rows."] * (not sizes)
    return NewRows(
        pooling.stored(counts, spec, runner.engine),
        int(sum(sizes.values())),
        new_classes,
        tuple(notes),
    )


def with_frozen_words(runner: Runner, model: StoredModel) -> tuple[Spec, list[str]]:
    """The spec, and the text features whose vocabulary has been cut and so can no longer grow."""
    sizes = level_counts(runner, model) if model.spec.bags else {}
    frozen = [replace(b, frozen=True) for b in model.spec.bags if b.is_cut(sizes.get(b.name, 0))]
    return model.spec.replacing(frozen), [bag.name for bag in frozen]


def reestimate(
    runner: Runner, workspace: Workspace, model: StoredModel, pooled: Sql
) -> tuple[Unsaved, list[str]]:
    """The model that these statistics give under `model`'s options, and what to tell the user."""
    spec, frozen = with_frozen_words(runner, model)
    counts = workspace.save(
        as_first_spelt(pooling.known_words(pooled, model, frozen), model, runner.engine)
    )
    found = runner.run(summarise(spec, counts))
    classes = sorted(found.classes)
    if len(classes) < 2:
        raise SqlnbError(
            f"That would leave model {str(model.table)!r} with {counted(len(classes), 'class')}, "
            "and it needs two; nothing was changed."
        )
    refuse_oversized(spec, found)
    spec = replace(spec, contents=found.contents(spec))
    added = [label for label in classes if label not in model.classes]
    if isinstance(spec.priors, Mapping):
        if missing := [label for label in classes if label not in spec.priors]:
            raise SqlnbError(
                f"The model's `priors` leave out {listing(missing)}; `train` it again."
            )
        spec = replace(spec, priors={label: spec.priors[label] for label in classes})
    if spec.decision and not decisions.still_fits(spec.decision, classes):
        raise SqlnbError(
            f"The model's decision rule does not cover the classes {listing(classes)}; clear it "
            "with `decide`, and set it again afterwards."
        )
    gone = [label for label in model.classes if label not in classes]
    return estimated(spec, counts, runner.engine), list(_class_notes(added, gone))


def _class_notes(added: list[str], gone: list[str]) -> Iterator[str]:
    for labels, verb in ((added, "gained"), (gone, "lost")):
        if labels:
            noun = "class" if len(labels) == 1 else "classes"
            yield f"The model has {verb} the {noun} {listing(labels)}."
