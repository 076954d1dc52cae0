"""Rows and a model table in, a log score for each class out, in the shape that suits the model."""

from sqlnb.compiler.scoring import long, wide
from sqlnb.compiler.scoring.inputs import Inputs, Scores
from sqlnb.spec import StoredModel
from sqlnb.stages import Stages


def scores(stages: Stages, model: StoredModel, inputs: Inputs) -> Scores:
    shape = wide.scores if wide.suits(model, stages.engine) else long.scores
    return shape(stages, model, inputs)
