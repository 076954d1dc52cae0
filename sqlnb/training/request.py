"""What is to be learned, and from which rows: all that the steps of training are given."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from sqlnb.drivers import Runner
from sqlnb.models import StoredModel
from sqlnb.models.question import StoredQuestion
from sqlnb.sources import Expected
from sqlnb.sources.references import Table
from sqlnb.sources.timing import Timing
from sqlnb.syntax import Engine, Source, TableName
from sqlnb.training.columns import Draft, draft_model
from sqlnb.training.options import Options
from sqlnb.training.progress import Progress, silent

if TYPE_CHECKING:
    from sqlnb.training.related.schema import RelatedSchema


@dataclass(frozen=True)
class Training:
    """What is to be learned, from which rows."""

    runner: Runner
    source: Source
    target: str
    name: str | None
    options: Options
    progress: Progress = silent
    previous: StoredModel | None = None  # the model that this one follows
    is_retraining: bool = False  # whether its options were asked to carry over
    is_trial: bool = False  # whether it is of some of the rows, and only to be judged on others
    is_judged: bool = False  # whether its model stores figures of unseen rows, even with no holdout
    notes: tuple[str, ...] = ()
    own_tables: Sequence[Table] = ()  # that the rows are made from; `exclude` reaches them
    fixed: Sequence[str] | Literal[True] = ()  # their columns that were known in time
    entities: Table | None = None  # the one of those that holds today's values
    # Of a key of several columns: the one that says whose row it is, and those that are features.
    owner: str | None = None
    key_features: Sequence[str] = ()
    unusable: Mapping[str, str] = field(default_factory=dict)  # columns of the source, and why
    related: "RelatedSchema | None" = None  # if the tables have been looked at already
    timing: Timing | None = None  # of one of them, if it is known already
    question: StoredQuestion | None = None  # for the model to remember
    # If the source can tell: its rows that an earlier model never saw, or None if it cannot say.
    unseen_by: Callable[[StoredModel], Source | None] | None = None

    @cached_property
    def table(self) -> TableName:
        return model_table(self.source, self.target, self.name, self.runner.engine)

    def draft(self) -> Draft:
        # The others are columns of its own tables, or were left out of an earlier source.
        excluded = [name for name in self.options.exclude if self.source.find(name)]
        categorical = [*self.options.categorical, *self.key_features]
        options = replace(self.options, exclude=excluded, categorical=categorical)
        draft = draft_model(self.source, self.target, options, self.unusable)
        spec = replace(draft.spec, question=self.question, options=self.options.given())
        return replace(draft, spec=spec)


def model_table(source: Source, target: str, name: str | None, engine: Engine) -> TableName:
    if name is None:
        return engine.bare_table(f"{source.column(target).name}_model")
    return engine.table(name)


def expected_by(target: str, options: Options) -> Expected:
    """What the options say of a source's columns, by which a file's are typed."""
    joined = [name for table in options.related for name in table.joined_on(options.key)]
    return Expected(
        used=[*filter(None, [options.time]), *options.dates],
        labels=[target, *options.labels],
        keys=[*options.key, *joined],
        timezone=options.timezone,
    )


def require_columns(names: Sequence[str], tables: Sequence[Source]) -> None:
    """Each must be in one of the tables."""
    for name in names:
        if not any(table.find(name) for table in tables):
            columns = tuple(column for table in tables for column in table.columns)
            replace(tables[0], columns=columns).column(name)
