"""A first look at the labelled rows, which settles all but a model's derived values and bins."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from sqlnb.derived import Derivation
from sqlnb.drivers import at_once, fetch
from sqlnb.features import Reader
from sqlnb.limits import MAX_CLASSES
from sqlnb.models import Spec
from sqlnb.syntax import Sql, Template
from sqlnb.syntax.trees import all_of, integer
from sqlnb.training.columns import Draft
from sqlnb.training.request import Training
from sqlnb.training.selection import select_columns
from sqlnb.training.split import Split, choose_split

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


async def plan_model(draft: Draft, training: Training) -> Plan:
    draft, split, class_rows = await at_once(
        select_columns(draft, training),
        choose_split(draft, training),
        _class_rows(draft, training),
    )
    draft = draft if training.is_trial else draft.noting(*split.undated_notes)
    return Plan(training, draft, split, class_rows)


def is_labelled(row: Reader, spec: Spec) -> Sql:
    """Whether a row has a label and a weight."""
    weighs = [_POSITIVE(x=row[spec.weight].finite())] if spec.weight else []
    return all_of([_PRESENT(x=row[spec.target.name].level()), *weighs])


async def _class_rows(draft: Draft, training: Training) -> dict[str, int]:
    if not draft.related:
        return {}
    row = draft.rows(training.runner.engine).reader
    query = _CLASS_ROWS(
        label=row[draft.spec.target.name].level(),
        rows=row.relation,
        wanted=is_labelled(row, draft.spec),
        most=integer(MAX_CLASSES + 1),
    )
    return dict(await fetch(query))
