"""The query that turns statistics into the rows of a model table."""

from collections.abc import Mapping

from sqlglot import exp

from sqlnb.compiler.parameters import all_rows
from sqlnb.compiler.reshape import constant_rows
from sqlnb.engines import Engine
from sqlnb.kinds import categorical, gaussian
from sqlnb.model_format import COLUMNS, to_settings
from sqlnb.schema import Family
from sqlnb.spec import Spec
from sqlnb.stages import Stages
from sqlnb.syntax import (
    among,
    case,
    cast,
    double,
    equal,
    literal,
    named,
    ref,
    text,
    union_all,
)
from sqlnb.template import Sql, Template

_LABELLED = Template("""
    SELECT s.* FROM :statistics AS s WHERE s.class IS NOT NULL AND NOT :left_out
""")
_CLASSES = Template("""
    SELECT s.feature AS feature, s.class AS class, s.n AS n,
           :share / SUM(:share) OVER () AS probability,
           CAST(ROW_NUMBER() OVER (ORDER BY :order) AS BIGINT) AS ordinal
    FROM :statistics AS s
    WHERE s.kind = 'prior'
""")
_SELECT = Template("SELECT :columns FROM :stage AS s")


def model_rows(spec: Spec, statistics: Sql, stages: Stages) -> Sql:
    labelled = _LABELLED(statistics=statistics, left_out=among(ref("s", "feature"), spec.left_out))
    statistics = stages.add("statistics", labelled, "Unsmoothed, from the rows with a label")
    classes = stages.add("classes", _classes(spec, statistics, stages.engine), "The priors")

    probability = ref("s", "probability")
    weight = {"log_weight": categorical.log_weight(probability)}
    parts = [_part(classes, "feature class n probability ordinal", kind=text("prior"), **weight)]
    if any(feature.is_gaussian for feature in spec.features):
        stage = gaussian.estimate(stages, statistics, spec.ddof, spec.var_smoothing)
        peak = gaussian.log_weight(ref("s", "variance"))
        names = "feature class n mean variance m2"
        parts.append(_part(stage, names, kind=text("gaussian"), log_weight=peak))
    if not all(feature.is_gaussian for feature in spec.features):
        stage = categorical.estimate(stages, statistics, classes, spec.alpha)
        parts.append(_part(stage, "kind feature level class n probability", **weight))
    return _with_settings(spec, parts, stages)


def fitted_rows(spec: Spec, weights: Sql, stages: Stages) -> Sql:
    """A model whose weights were fitted and not counted. `weights` has a row for each class's
    prior and for each level and class, with the columns named here.
    """
    names = "kind feature level class n probability log_weight ordinal"
    return _with_settings(spec, [_part(weights, names)], stages)


def _with_settings(spec: Spec, parts: list[Sql], stages: Stages) -> Sql:
    settings = stages.add("settings", _settings(spec, stages.engine), "How the model was made")
    names = "feature class ordinal setting value"
    typed = {name: cast(ref("s", name), COLUMNS[name]) for name in names.split()}
    parts = [*parts, _part(settings, "", kind=text("setting"), **typed)]
    return stages.finish(all_rows(stages.add("model", union_all(parts))))


def _classes(spec: Spec, statistics: Sql, engine: Engine) -> Sql:
    label = ref("s", "class")
    share: Sql = ref("s", "n")
    if isinstance(spec.priors, Mapping):
        share = case((equal(label, text(name)), double(p)) for name, p in spec.priors.items())
    elif spec.priors == "uniform":
        share = double(1)
    order = [engine.exact(x=label)]
    if spec.target.family in (Family.INTEGER, Family.NUMBER):
        # Integers too close for a double to tell apart have the same length, so text decides.
        order.insert(0, cast(label, exp.DType.DOUBLE))
    return _CLASSES(statistics=statistics, share=share, order=order)


def _settings(spec: Spec, engine: Engine) -> Sql:
    names = ("setting", "value", "feature", "class", "ordinal")
    rows = [dict(zip(names, map(literal, row), strict=True)) for row in to_settings(spec, engine)]
    return constant_rows(rows, engine)


def _part(stage: Sql, passed: str, **computed: Sql) -> Sql:
    """A stage widened to the model's columns, with NULL in those it lacks."""
    values = {name: ref("s", name) for name in passed.split()} | computed
    columns = [
        named(values.get(name) or cast(exp.Null(), to), name) for name, to in COLUMNS.items()
    ]
    return _SELECT(columns=columns, stage=stage)
