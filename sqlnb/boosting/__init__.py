"""The boosted method: the same lookups as naive Bayes, with weights fitted to log loss."""

from collections.abc import Mapping
from dataclasses import dataclass

from sqlnb.compiler.rows import TrainingRows
from sqlnb.progress import Progress
from sqlnb.runner import Runner, Workspace
from sqlnb.spec import Spec
from sqlnb.template import Sql


@dataclass(frozen=True)
class Fitted:
    spec: Spec
    weights: Sql  # as `compiler.estimate.fitted_rows` describes
    notes: tuple[str, ...] = ()


def fit(
    runner: Runner,
    workspace: Workspace,
    rows: TrainingRows,
    spec: Spec,
    classes: Mapping[str, float],
    progress: Progress,
) -> Fitted:
    """`classes` maps each class's level text to its weight, in order."""
    raise NotImplementedError
