"""A source's columns matched to a model's features."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from sqlnb.derived import with_derived
from sqlnb.derived.tables import RelatedTable
from sqlnb.drivers import Runner
from sqlnb.errors import SqlnbError, counted, listing, suggestion
from sqlnb.features import Reader
from sqlnb.features.values import comparable
from sqlnb.legacy.spelling import as_model_reads
from sqlnb.models import StoredModel
from sqlnb.sources import Expected
from sqlnb.sources.probes import bad_weights, presence
from sqlnb.sources.references import resolve_related, unread_table
from sqlnb.sources.times import check_times
from sqlnb.syntax import Column, Engine, Family, Form, Source, Sql


def reader_for(
    model: StoredModel,
    source: Source,
    on: Runner | Engine,
    values: Collection[str] | None = None,
    relation: Sql | None = None,
) -> Reader:
    """The source as the model's features read it, or with just these `values`.

    Given only an engine, no row is looked at. A `relation` has the source's columns, and is read
    in its place.
    """
    values = model.spec.values if values is None else values
    values = [name for name in values if name not in source.derived]
    row = tables_for(model, source, on, values).with_columns(source.derived)
    row = replace(row, relation=relation or row.relation)
    return with_derived(row, model.spec.derivations, values)


def tables_for(
    model: StoredModel, source: Source, on: Runner | Engine, values: Collection[str] | None = None
) -> Reader:
    """The source and the related tables that these values need, before anything is derived."""
    spec = model.spec
    values = spec.values if values is None else values
    row, related = _matched(model, source, spec.inputs_for(values), on), dict[str, Reader]()
    for tree in spec.trees:
        for name, columns in tree.table_inputs(tree.among(values)).items():
            related[name] = _related(model, tree.paths[name].table, columns, on)
    if not related:
        return row
    if isinstance(on, Runner) and spec.time and row.columns.get(spec.time):
        check_times(on, source, source.column(spec.time), spec.timezone)
    return replace(row, related=related, is_steady=_is_steady(source, on))


def _related(
    model: StoredModel, stored: RelatedTable, names: Sequence[str], on: Runner | Engine
) -> Reader:
    types = {name: (Family(stored.types[name][0]), Form(stored.types[name][1])) for name in names}
    families, reference = {name: family for name, (family, _) in types.items()}, stored.reference
    if isinstance(on, Runner):
        keys = [*stored.on.values(), *(name for child in stored.related for name in child.on)]
        table = resolve_related(on, reference, Expected(families, keys=keys))
    else:
        table = unread_table(reference, types, on)
    row = replace(_matched(model, table, families, on), trained=families, is_lasting=table.lasting)
    if isinstance(on, Runner) and stored.time and (time := row.columns[stored.time]):
        check_times(on, table, time, model.spec.timezone)
    return row


def _is_steady(source: Source, on: Runner | Engine) -> bool:
    """Only a table is sure to give the same rows twice: a view or a query may be a sample."""
    if source.parts:
        return all(_is_steady(part, on) for part in source.parts)
    if source.table is None or not source.rereadable or source.path is not None:
        return False
    return not (isinstance(on, Runner) and on.is_view(source.table))


def _matched(
    model: StoredModel, source: Source, inputs: Mapping[str, Family], on: Runner | Engine
) -> Reader:
    runner, engine = (on, on.engine) if isinstance(on, Runner) else (None, on)
    found = {name: source.find(name) for name in inputs}
    if missing := [name for name, column in found.items() if column is None]:
        spare = [column.name for column in source.columns if column not in found.values()]
        hint = suggestion(missing[0], spare)
        way_out = "Supply every feature; a missing value (NULL) is fine."
        raise SqlnbError(
            f"{source.title} lacks {listing(missing)}, which model {str(model.table)!r} needs. "
            + (f"{hint} If so, rename it." if hint.startswith("Did") else source.advice or way_out)
        )
    read = {name: as_model_reads(source.column(name), name, model, engine) for name in inputs}
    pairs = [(family, read[name]) for name, family in inputs.items()]
    empty = check_types(runner, source, pairs, f"model {str(model.table)!r} was trained on")
    columns = {name: None if column in empty else column for name, column in read.items()}
    return Reader(source.relation, columns, model.spec.families, engine)


def check_types(
    runner: Runner | None, source: Source, pairs: Iterable[tuple[Family, Column]], expectation: str
) -> list[Column]:
    """Refuse a column that cannot stand for its family, unless it is empty. Returns those."""
    changed = {column: family for family, column in pairs if not comparable(family, column.family)}
    if not changed:
        return []
    # Without a database to ask, no column is taken to be empty.
    values = runner.fetch(presence(source, list(changed)))[0][1:] if runner else [1] * len(changed)
    for (column, family), count in zip(changed.items(), values, strict=True):
        if count:
            cast = "cast it in a SELECT"
            advice = runner.engine.advice(family, cast) if runner else cast
            raise SqlnbError(
                source.misread.get(column.name)
                or f"Column {column.name!r} of {source.mention} has type {column.family}, but "
                f"{expectation} type {family}; {advice}, or train again."
            )
    return list(changed)


def check_weights(runner: Runner, source: Source, weight: Column, label: Column) -> None:
    if not weight.family.is_numeric:
        raise SqlnbError(
            source.misread.get(weight.name)
            or f"The weight {weight.name!r} must hold numbers, not {weight.family}; cast it."
        )
    counts = runner.fetch(bad_weights(source, weight, label, runner.engine))[0]
    for problem, rows in zip(("negative", "missing or infinite"), counts, strict=True):
        if rows:
            raise SqlnbError(
                f"The weight {weight.name!r} is {problem} in {counted(rows, 'row')}; "
                "correct those or filter them out."
            )


def label_column(runner: Runner, model: StoredModel, source: Source, purpose: str) -> Column | None:
    """The source's labels; None if there are only NULLs. `purpose` says why they are needed."""
    target = model.spec.target
    if (label := source.find(target.name)) is None:
        raise SqlnbError(f"{source.title} has no column {target.name!r} {purpose}.")
    label = as_model_reads(label, target.name, model, runner.engine)
    expectation = f"model {str(model.table)!r} was trained on"
    return None if check_types(runner, source, [(target.family, label)], expectation) else label


def can_join(ours: Column, theirs: Column, *tables: Source) -> bool:
    """A file's keys are what was typed, whether or not all of them are whole numbers."""
    is_typed = {ours.family, theirs.family} == {Family.INTEGER, Family.TEXT}
    return comparable(ours.family, theirs.family) or (is_typed and any(x.path for x in tables))
