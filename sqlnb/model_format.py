"""The model table's columns, and its settings rows to and from a `Spec`."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from sqlglot import exp

from sqlnb.engines import Engine
from sqlnb.errors import SqlnbError
from sqlnb.kinds import Binned, Categorical, Gaussian, Kind, Pair
from sqlnb.schema import Column, Family, TableName
from sqlnb.spec import Feature, Spec

FORMAT = 1
COLUMNS = {
    "kind": exp.DType.TEXT,
    "feature": exp.DType.TEXT,
    "level": exp.DType.TEXT,
    "class": exp.DType.TEXT,
    "n": exp.DType.DOUBLE,
    "probability": exp.DType.DOUBLE,
    "mean": exp.DType.DOUBLE,
    "variance": exp.DType.DOUBLE,
    "m2": exp.DType.DOUBLE,
    "log_weight": exp.DType.DOUBLE,
    "ordinal": exp.DType.BIGINT,
    "setting": exp.DType.TEXT,
    "value": exp.DType.TEXT,
}
# A scoring query is written for these settings, and stops if the table's differ.
LAYOUT_SETTINGS = ("format", "label_type", "kind", "type", "edges", "null_level", "sides")


class Setting(NamedTuple):
    setting: str
    value: str
    feature: str | None = None
    label: str | None = None
    ordinal: int | None = None


def is_model(columns: Iterable[Column]) -> bool:
    return {column.name.lower() for column in columns} >= COLUMNS.keys()


def to_settings(spec: Spec, engine: Engine) -> Iterator[Setting]:
    options = {
        "format": FORMAT,
        "method": spec.method,
        "target": spec.target.name,
        "label_type": spec.target.family.value,
        "label_sql_type": spec.target.sql_type,
        "dialect": engine.dialect,
        "weight": spec.weight,
        "alpha": spec.alpha,
        "ddof": spec.ddof,
        "var_smoothing": spec.var_smoothing,
        "priors": spec.priors if isinstance(spec.priors, str) else None,
    }
    yield from (Setting(name, str(value)) for name, value in options.items() if value is not None)
    if spec.priors and not isinstance(spec.priors, str):
        yield from (Setting("prior", repr(p), label=label) for label, p in spec.priors.items())
    for ordinal, feature in enumerate(spec.features, 1):
        for name, value in _feature_settings(feature).items():
            yield Setting(name, value, feature.name, ordinal=ordinal)
    yield from (Setting("left_out", why, name) for name, why in spec.left_out.items())


def _feature_settings(feature: Feature) -> dict[str, str]:
    settings = {"kind": feature.kind.name, "type": feature.family.value}
    if isinstance(feature.kind, Binned):
        settings["edges"] = json.dumps(feature.kind.edges)
    if isinstance(feature.kind, Pair):
        settings["sides"] = feature.kind.to_json()
    if feature.null_level:
        settings["null_level"] = "true"
    if feature.reason:
        settings["reason"] = feature.reason
    return settings


def from_settings(settings: Iterable[Setting], table: TableName, engine: Engine) -> Spec:
    options: dict[str, str] = {}
    priors: dict[str, str] = {}
    left_out: dict[str, str] = {}
    features: dict[str, dict[str, str]] = defaultdict(dict)
    for row in sorted(settings, key=lambda row: (row.ordinal or 0, row.feature or "")):
        if row.label is not None:
            priors[row.label] = row.value
        elif row.feature is None:
            options[row.setting] = row.value
        elif row.setting == "left_out":
            left_out[row.feature] = row.value
        else:
            features[row.feature][row.setting] = row.value
    try:
        if int(options["format"]) > FORMAT:
            raise SqlnbError(
                f"Model {str(table)!r} has format {options['format']}, and this sqlnb reads up "
                f"to format {FORMAT}; upgrade sqlnb."
            )
        # Another engine's type names mean nothing here; the family then decides.
        sql_type = options.get("label_sql_type") if options["dialect"] == engine.dialect else None
        return Spec(
            target=Column(options["target"], Family(options["label_type"]), sql_type),
            features=tuple(_feature(name, found) for name, found in features.items()),
            left_out=left_out,
            weight=options.get("weight"),
            alpha=float(options["alpha"]),
            priors="uniform"
            if options.get("priors") == "uniform"
            else {label: float(p) for label, p in priors.items()} or None,
            ddof=int(options["ddof"]),
            var_smoothing=float(options["var_smoothing"]),
            method=options["method"],
        )
    except (KeyError, ValueError, TypeError) as error:
        raise SqlnbError(
            f"Model {str(table)!r} has a missing or damaged setting ({error}); train it again."
        ) from error


def _feature(name: str, settings: dict[str, str]) -> Feature:
    kinds: dict[str, Callable[[], Kind]] = {
        Gaussian.name: Gaussian,
        Categorical.name: Categorical,
        Binned.name: lambda: Binned(tuple(map(float, json.loads(settings["edges"])))),
        Pair.name: lambda: Pair.from_json(settings["sides"]),
    }
    return Feature(
        name,
        Family(settings["type"]),
        kinds[settings["kind"]](),
        null_level="null_level" in settings,
        reason=settings.get("reason", ""),
    )
