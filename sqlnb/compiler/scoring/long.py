"""The shape for large models: each row unpivoted, joined once, and summed again.

Its text grows with features + classes, where the wide shape's grows with their product.
"""

from sqlglot import exp

from sqlnb.compiler.reshape import unpivot
from sqlnb.compiler.scoring import weights
from sqlnb.compiler.scoring.inputs import Inputs, feature_keys
from sqlnb.kinds import gaussian
from sqlnb.spec import StoredModel
from sqlnb.stages import Stages
from sqlnb.syntax import carried, double, equal, join, named, ref, text, total
from sqlnb.template import Sql, Template

_NUMBER_SUMS = Template("""
    SELECT c.row_key AS row_key, :sums
    FROM :cells AS c JOIN :weights AS m ON m.feature = c.feature
    GROUP BY c.row_key
""")
_LEVEL_SUMS = Template("""
    SELECT c.row_key AS row_key, :sums
    FROM :cells AS c LEFT JOIN :weights AS m ON m.feature = c.feature AND m.level_key = c.x
    GROUP BY c.row_key
""")
_KEYED = Template("SELECT r.*, :key AS row_key FROM :rows AS r")
_DISTINCT = Template("SELECT r.row_key AS row_key, :values_ FROM :rows AS r GROUP BY r.row_key")
# ClickHouse fills a missed key with zeros, not NULL.
_FOUND = Template(":key IS NOT NULL AND :key = r.row_key")
_UNSTEADY = "sqlnb: The source gave other rows when read again; save it as a table first."
_SCORES = Template("SELECT :columns FROM :rows AS r CROSS JOIN :priors AS p")


def scores(stages: Stages, model: StoredModel, inputs: Inputs) -> Sql:
    engine = stages.engine
    classes = range(1, len(model.classes) + 1)
    priors = weights.priors(stages, model)
    rows, distinct = _keyed(stages, inputs)

    sums: dict[str, Sql] = {}
    for name, is_gaussian in (("numbers", True), ("lookups", False)):
        cells = [
            {"feature": text(feature.name), "x": ref("w", key)}
            for key, feature in feature_keys(model).items()
            if feature.is_gaussian == is_gaussian
        ]
        if not cells:
            continue
        query = (_NUMBER_SUMS if is_gaussian else _LEVEL_SUMS)(
            weights=(weights.gaussians if is_gaussian else weights.levels)(stages, model),
            cells=unpivot(distinct, carried("w", ["row_key"]), cells, engine),
            sums=[named(exp.Sum(this=_term(is_gaussian, c)), f"sum_{c}") for c in classes],
        )
        sums[name] = stages.add(name, query, f"What each row's {name} add to each class")

    def score(c: int) -> Sql:
        parts: list[Sql] = [
            exp.Coalesce(this=ref(s, f"sum_{c}"), expressions=[double(0)]) for s in sums
        ]
        if engine.content_key and c == 1:
            found = _FOUND(key=ref(next(iter(sums)), "row_key"))
            parts.append(engine.require(ok=found, message=text(_UNSTEADY)))
        return named(total([ref("p", f"prior_{c}"), *parts]), f"score_{c}")

    columns = [*carried("r", inputs.carried), *map(score, classes)]
    query = _SCORES(columns=columns, rows=rows, priors=priors)
    for name, table in sums.items():
        query.append("joins", join(table, name, equal(ref(name, "row_key"), ref("r", "row_key"))))
    return stages.add("scores", query, "Log scores", costly=True)


def _keyed(stages: Stages, inputs: Inputs) -> tuple[Sql, Sql]:
    """The rows with a `row_key`, and one row of values for each key."""
    engine = stages.engine
    if engine.content_key is None:
        numbered = inputs.select(row_key=engine.row_number())
        rows = stages.add("rows", numbered, "The rows to score, numbered", once=True)
        return rows, rows
    key = engine.content_key(values_=[ref("r", name) for name in inputs.values])
    keyed = _KEYED(key=key, rows=inputs.select())
    rows = stages.add("rows", keyed, "The rows to score. Equal rows share a key")
    values = [named(exp.Max(this=ref("r", name)), name) for name in inputs.values]
    return rows, stages.add("distinct", _DISTINCT(values_=values, rows=rows))


def _term(is_gaussian: bool, c: int) -> Sql:
    if not is_gaussian:
        return ref("m", f"log_weight_{c}")
    return gaussian.term(ref("c", "x"), **{p: ref("m", f"{p}_{c}") for p in gaussian.PARAMETERS})
