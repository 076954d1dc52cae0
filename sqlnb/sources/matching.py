"""A source's columns matched to a model's features."""

from collections.abc import Iterable

from sqlnb.compiler.survey import bad_weights, presence
from sqlnb.errors import SqlnbError, counted, listing, suggestion
from sqlnb.runner import Runner
from sqlnb.schema import Column, Family, Source
from sqlnb.spec import StoredModel
from sqlnb.values import comparable


def expected_families(model: StoredModel) -> dict[str, Family]:
    target = model.spec.target
    return {target.name: target.family} | model.spec.inputs


def feature_columns(runner: Runner, model: StoredModel, source: Source) -> dict[str, Column | None]:
    """Each feature's column, or None where that holds only NULL and its type says nothing."""
    inputs = model.spec.inputs
    found = {name: source.find(name) for name in inputs}
    if missing := [name for name, column in found.items() if column is None]:
        spare = [column.name for column in source.columns if column not in found.values()]
        hint = suggestion(missing[0], spare)
        way_out = "Supply every feature; a missing value (NULL) is fine."
        raise SqlnbError(
            f"{source.title} lacks {listing(missing)}, which model {str(model.table)!r} needs. "
            + (f"{hint} If so, rename it." if hint.startswith("Did") else way_out)
        )
    pairs = [(family, source.column(name)) for name, family in inputs.items()]
    empty = check_types(runner, source, pairs, f"model {str(model.table)!r} was trained on")
    return {name: None if column in empty else column for name, column in found.items()}


def check_types(
    runner: Runner, source: Source, pairs: Iterable[tuple[Family, Column]], expectation: str
) -> list[Column]:
    """Refuse a column that cannot stand for its family, unless it is empty. Returns those."""
    changed = {column: family for family, column in pairs if not comparable(family, column.family)}
    if not changed:
        return []
    _, *values = runner.fetch(presence(source, list(changed)))[0]
    for (column, family), count in zip(changed.items(), values, strict=True):
        if count:
            raise SqlnbError(
                source.doubts.get(column.name)
                or f"Column {column.name!r} of {source.mention} has type {column.family}, but "
                f"{expectation} type {family}; cast it in a SELECT, or train again."
            )
    return list(changed)


def check_weights(runner: Runner, source: Source, weight: Column, label: Column) -> None:
    if not weight.family.is_numeric:
        raise SqlnbError(
            source.doubts.get(weight.name)
            or f"The weight {weight.name!r} must hold numbers, not {weight.family}; cast it."
        )
    counts = runner.fetch(bad_weights(source, weight, label, runner.engine))[0]
    for problem, rows in zip(("negative", "missing or infinite"), counts, strict=True):
        if rows:
            raise SqlnbError(
                f"The weight {weight.name!r} is {problem} in {counted(rows, 'row')}; "
                "correct those or filter them out."
            )
