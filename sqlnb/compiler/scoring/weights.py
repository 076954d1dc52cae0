"""The model table, turned so that each class is a column."""

from collections import defaultdict
from collections.abc import Sequence

from sqlnb.compiler.pooling import local_level
from sqlnb.compiler.reshape import pivot
from sqlnb.compiler.scoring.inputs import null_safe
from sqlnb.engines import Engine
from sqlnb.kinds import gaussian
from sqlnb.model_format import LAYOUT_SETTINGS, Setting, to_settings
from sqlnb.spec import StoredModel
from sqlnb.stages import Stages
from sqlnb.syntax import (
    all_of,
    among,
    any_of,
    case,
    equal,
    integer,
    named,
    ref,
    text,
    total,
)
from sqlnb.template import Sql, Template

_PRIORS = Template("SELECT :columns FROM :model AS m WHERE m.kind IN ('prior', 'setting')")
_GAUSSIANS = Template("""
    SELECT m.feature AS feature, :columns
    FROM (SELECT m.feature AS feature, m.class AS class, :parameters
          FROM :model AS m WHERE m.kind = 'gaussian') AS m
    GROUP BY m.feature
""")
_LEVELS = Template("""
    SELECT m.feature AS feature, :level AS level_key, :columns
    FROM :model AS m
    WHERE m.kind IN ('categorical', 'binned', 'pair', 'text')
    GROUP BY m.feature, m.level
""")
_SAME_LAYOUT = Template("""
    COUNT(CASE WHEN m.kind = 'prior' OR :is_layout THEN 1 END) = :expected
    AND COUNT(CASE WHEN :matches THEN 1 END) = :expected
""")


def priors(stages: Stages, model: StoredModel, counts: bool = False, once: bool = False) -> Sql:
    """One row: `prior_1`, `prior_2` ..., each a log. Here and below, `counts` adds `n_1` ..."""
    logs = _by_class(model, ref("m", "log_weight"))
    logs[0] = total([logs[0], _layout_check(model, stages.engine)])
    query = _PRIORS(columns=_numbered("prior", logs) + _counts(model) * counts, model=model.rows)
    why = "The priors. Stops the query if the model no longer has these classes and features"
    return stages.add("priors", query, why, once=once)


def gaussians(stages: Stages, model: StoredModel, counts: bool = False) -> Sql:
    """A row for each feature: `log_weight_1`, `centre_1`, `curvature_1` ..."""
    parameters = gaussian.parameters("m") | ({"n": ref("m", "n")} if counts else {})
    query = _GAUSSIANS(
        columns=[c for p in parameters for c in _numbered(p, _by_class(model, ref("m", p)))],
        parameters=[named(value, name) for name, value in parameters.items()],
        model=model.rows,
    )
    return stages.add("gaussians", query, "Each class's normal curve, for each number")


def levels(stages: Stages, model: StoredModel, counts: bool = False) -> Sql:
    """A row for each feature and `level_key`: `log_weight_1`, `log_weight_2` ..."""
    query = _LEVELS(
        level=_level_key(model, stages.engine),
        columns=_numbered("log_weight", _by_class(model, ref("m", "log_weight")))
        + _counts(model) * counts,
        model=model.rows,
    )
    return stages.add("levels", query, "Each class's log likelihood, for each level")


def _counts(model: StoredModel) -> list[Sql]:
    return _numbered("n", _by_class(model, ref("m", "n")))


def _by_class(model: StoredModel, value: Sql) -> list[Sql]:
    return [pivot(value, ref("m", "class"), label) for label in model.classes]


def _numbered(name: str, values: Sequence[Sql]) -> list[Sql]:
    return [named(value, f"{name}_{i}") for i, value in enumerate(values, 1)]


def _level_key(model: StoredModel, engine: Engine) -> Sql:
    key = local_level(model.spec, engine)
    if with_null := [f.name for f in model.spec.features if f.null_level]:
        key = case([(among(ref("m", "feature"), with_null), null_safe(key))], key)
    return key


def _layout_check(model: StoredModel, engine: Engine) -> Sql:
    """A saved query follows retraining for as long as its text still fits the model."""
    layout = [s for s in to_settings(model.spec, engine) if s.setting in LAYOUT_SETTINGS]
    alike: dict[Setting, list[str]] = defaultdict(list)
    for row in layout:
        alike[row._replace(feature=None, ordinal=None)] += filter(None, [row.feature])
    is_prior = equal(ref("m", "kind"), text("prior"))
    matches = [all_of([is_prior, among(ref("m", "class"), model.classes)])]
    for row, names in alike.items():
        known = {"setting": row.setting, "value": row.value, "class": row.label, "level": row.level}
        tests = [equal(ref("m", c), text(value)) for c, value in known.items() if value is not None]
        matches.append(all_of([*tests, among(ref("m", "feature"), names)] if names else tests))
    ok = _SAME_LAYOUT(
        is_layout=among(ref("m", "setting"), LAYOUT_SETTINGS),
        matches=any_of(matches),
        expected=integer(len(layout) + len(model.classes)),
    )
    message = (
        "sqlnb: The model now has other classes, features, bins or decision rule than this "
        "query or view was written for; make it again with predict."
    )
    return engine.require(ok=ok, message=text(message))
