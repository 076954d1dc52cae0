"""Rows and a model table in, a log score for each class out, in the shape that suits the model."""

from sqlnb.compiler.scoring import long, wide
from sqlnb.compiler.scoring.inputs import Inputs
from sqlnb.spec import StoredModel
from sqlnb.stages import Stages
from sqlnb.template import Sql


def scores(stages: Stages, model: StoredModel, inputs: Inputs) -> Sql:
    """A stage with the carried columns, then `score_1`, `score_2` ... for the classes in order."""
    shape = wide.scores if wide.suits(model, stages.engine) else long.scores
    return shape(stages, model, inputs)
