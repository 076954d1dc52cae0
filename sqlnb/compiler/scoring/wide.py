"""The fast shape: a join for each counted feature, and the Gaussians from one cross-joined row."""

from collections.abc import Sequence

from sqlglot import exp

from sqlnb.compiler.reshape import pivot
from sqlnb.compiler.scoring import weights
from sqlnb.compiler.scoring.inputs import Inputs, Scores, feature_keys
from sqlnb.engines import Engine
from sqlnb.kinds import gaussian
from sqlnb.kinds.gaussian import PARAMETERS
from sqlnb.spec import Feature, StoredModel
from sqlnb.stages import Stages
from sqlnb.syntax import carried, double, equal, join, named, ref, text, total
from sqlnb.template import Sql, Template

_SELECT = Template("SELECT :columns FROM :table AS t")
_ONE_FEATURE = Template("SELECT l.* FROM :levels AS l WHERE l.feature = :feature")


def suits(model: StoredModel, engine: Engine) -> bool:
    numbers = sum(feature.is_gaussian for feature in model.spec.features)
    joins = len(model.spec.features) - numbers
    columns = (len(PARAMETERS) * numbers + joins) * len(model.classes)
    fits = joins <= engine.max_joins and columns <= engine.max_parameters
    return fits and not any(feature.is_text for feature in model.spec.features)


def scores(stages: Stages, model: StoredModel, inputs: Inputs) -> Scores:
    features = feature_keys(model)
    numbers = {key: f for key, f in features.items() if f.is_gaussian}
    counted = {key: f for key, f in features.items() if not f.is_gaussian}
    classes = range(1, len(model.classes) + 1)

    joins = [join(weights.priors(stages, model), "p")]
    terms: dict[str, Sql] = {f"prior_{c}": ref("p", f"prior_{c}") for c in classes}
    if numbers:
        joins.append(join(_curves(stages, model, numbers), "g"))
    if counted:
        levels = weights.levels(stages, model)
        for key, feature in counted.items():
            lookup = exp.Subquery(this=_ONE_FEATURE(levels=levels, feature=text(feature.name)))
            on = equal(ref(f"of_{key}", "level_key"), ref("t", key))
            joins.append(join(lookup, f"of_{key}", on))
    for key, feature in features.items():
        for c in classes:
            terms[f"{key}_{c}"] = (
                gaussian.term(ref("t", key), **{p: ref("g", f"{key}_{p}_{c}") for p in PARAMETERS})
                if feature.is_gaussian
                else ref(f"of_{key}", f"log_weight_{c}")
            )

    rows = stages.add("rows", inputs.select(), "The rows to score", costly=True)
    columns = [*carried("t", inputs.carried), *(named(x, name) for name, x in terms.items())]
    joined = _SELECT(columns=columns, table=rows)
    joined.set("joins", joins)
    table = stages.add("terms", joined, "What each feature adds to each class; NULL for nothing")
    sums = [
        named(_sum(ref("t", f"prior_{c}"), [ref("t", f"{k}_{c}") for k in features]), f"score_{c}")
        for c in classes
    ]
    passed = [*inputs.carried, *(terms if inputs.keep_terms else ())]
    query = _SELECT(columns=[*carried("t", passed), *sums], table=table)
    why = "Log scores. Only a row with a NULL term takes the slow sum"
    return Scores(stages.add("scores", query, why, costly=True))


def _curves(stages: Stages, model: StoredModel, numbers: dict[str, Feature]) -> Sql:
    columns = [
        named(pivot(ref("t", f"{p}_{c}"), ref("t", "feature"), feature.name), f"{key}_{p}_{c}")
        for key, feature in numbers.items()
        for c in range(1, len(model.classes) + 1)
        for p in PARAMETERS
    ]
    query = _SELECT(columns=columns, table=weights.gaussians(stages, model))
    return stages.add("curves", query, "The same, as one row")


def _sum(prior: Sql, terms: Sequence[Sql]) -> Sql:
    present = [exp.Coalesce(this=term, expressions=[double(0)]) for term in terms]
    return exp.Coalesce(this=total([prior, *terms]), expressions=[total([prior, *present])])
