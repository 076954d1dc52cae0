"""Queries that read a model table for people and for Python."""

from sqlnb.kinds import Binned
from sqlnb.spec import StoredModel
from sqlnb.syntax import case, equal, integer, ref, text
from sqlnb.template import Sql, Template

_HEADER = Template("""
    SELECT m.kind, m.n, m.setting, m.value, m.feature, m.class, m.ordinal
    FROM :model AS m
    WHERE m.kind IN ('prior', 'setting')
""")
_PARAMETERS = Template("""
    SELECT m.kind AS kind, m.feature AS feature, m.level AS level, m.class AS class, m.n AS n,
           m.probability AS probability, m.mean AS mean, m.variance AS variance
    FROM :model AS m
    JOIN :model AS c ON c.kind = 'prior' AND c.class = m.class
    LEFT JOIN :model AS f ON f.setting = 'kind' AND f.feature = m.feature
    WHERE m.kind <> 'setting'
    ORDER BY COALESCE(f.ordinal, 0), :level_order NULLS LAST, c.ordinal
""")


def header(table: Sql) -> Sql:
    """The priors and settings: all that is needed to write a query against the model."""
    return _HEADER(model=table)


def parameters(model: StoredModel) -> Sql:
    """Priors, then each feature's rows, by level and class."""
    level = ref("m", "level")
    bins = [
        (
            equal(ref("m", "feature"), text(feature.name)),
            case((equal(level, text(v)), integer(i)) for i, v in enumerate(feature.kind.levels)),
        )
        for feature in model.spec.features
        if isinstance(feature.kind, Binned)
    ]
    return _PARAMETERS(model=model.table.tree, level_order=[case(bins), level] if bins else [level])
