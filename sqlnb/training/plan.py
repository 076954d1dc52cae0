"""A model after the first look at its tables, which settles all but derived values and bins."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from sqlnb.derived import Derivation
from sqlnb.drivers import fetch
from sqlnb.features import Reader
from sqlnb.limits import MAX_CLASSES
from sqlnb.models import Spec
from sqlnb.syntax import Sql, Template
from sqlnb.syntax.trees import all_of, integer
from sqlnb.training.columns import Draft
from sqlnb.training.request import Training
from sqlnb.training.split import Split

_CLASS_ROWS = Template("""
    SELECT r.label, COUNT(*) FROM (SELECT :label AS label FROM :rows AS src WHERE :wanted) AS r
    GROUP BY r.label LIMIT :most
""")
_PRESENT, _POSITIVE = Template(":x IS NOT NULL"), Template(":x > 0")


@dataclass(frozen=True)
class Plan:
    """A model whose statistics are still to be counted."""

    training: Training
    draft: Draft
    split: Split
    class_rows: Mapping[str, int]  # only if there are related tables, whose sample needs them
    derivations: Sequence[Derivation] = ()  # once their values are chosen

    @property
    def row(self) -> Reader:
        """Of the source, and of the related tables."""
        row, related = self.draft.rows(self.training.runner.engine).reader, self.draft.related
        return replace(row, related=related.readers) if related else row


def is_labelled(row: Reader, spec: Spec) -> Sql:
    """Whether a row has a label and a weight."""
    weighs = [_POSITIVE(x=row[spec.weight].finite())] if spec.weight else []
    return all_of([_PRESENT(x=row[spec.target.name].level()), *weighs])


async def count_class_rows(draft: Draft, training: Training) -> dict[str, int]:
    if not training.options.related:
        return {}
    row = draft.rows(training.runner.engine).reader
    query = _CLASS_ROWS(
        label=row[draft.spec.target.name].level(),
        rows=row.relation,
        wanted=is_labelled(row, draft.spec),
        most=integer(MAX_CLASSES + 1),
    )
    return dict(await fetch(query))
