"""Log scores into probabilities and a predicted class."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlglot import exp

from sqlnb.compiler.scoring import scores
from sqlnb.compiler.scoring.inputs import Inputs
from sqlnb.engines import Engine
from sqlnb.kinds.categorical import RULED_OUT
from sqlnb.spec import StoredModel
from sqlnb.stages import Stages
from sqlnb.syntax import case, double, in_batches, named, ref, total
from sqlnb.template import Sql, Template

# Log scores this close are equal, so that rounding never picks the class.
TIE = 1e-9

_EXTEND = Template("SELECT s.*, :columns FROM :stage AS s")
_IF_POSSIBLE = Template("CASE WHEN :score > :ruled_out THEN :value END")
_GAP = Template(":score - :best")
_SHARE = Template(":odds / :total")
_LOG_SHARE = Template(":score - :best - LN(:total)")
_IS_BEST = Template(":score - :best >= :tie")


@dataclass(frozen=True)
class Posterior:
    """A stage of scored rows, and the expressions that read it under the alias `row`.

    All of them are NULL for a row in which every class is ruled out.
    """

    stage: Sql
    classes: range
    row: str = "s"

    def choose(self, results: Sequence[Sql]) -> Sql:
        """The result that stands at the predicted class's position."""
        best, tie = ref(self.row, "best"), double(-TIE)
        tests = (_IS_BEST(score=self._score(c), best=best, tie=tie) for c in self.classes)
        return case(zip(tests, results, strict=True))

    def probability(self, c: int | None = None) -> Sql:
        """Of class number `c`, or of the prediction."""
        odds = double(1) if c is None else ref(self.row, f"odds_{c}")
        return _SHARE(odds=odds, total=ref(self.row, "total"))

    def log_probability(self, c: int) -> Sql:
        """NULL for a class that is ruled out, as not every engine has -infinity."""
        score = self._score(c)
        log = _LOG_SHARE(score=score, best=ref(self.row, "best"), total=ref(self.row, "total"))
        return _if_possible(score, log)

    def gap(self, c: int) -> Sql:
        """The class's log score less the best one."""
        return _GAP(score=self._score(c), best=ref(self.row, "best"))

    def _score(self, c: int) -> Sql:
        return ref(self.row, f"score_{c}")


def posterior(stages: Stages, model: StoredModel, inputs: Inputs) -> Posterior:
    engine = stages.engine
    result = Posterior(scores(stages, model, inputs), range(1, len(model.classes) + 1))
    best = _greatest([ref("s", f"score_{c}") for c in result.classes], engine)
    query = _EXTEND(columns=named(_if_possible(best, best), "best"), stage=result.stage)
    stage = stages.add(
        "best", query, "The best score; NULL if every class is ruled out", costly=True
    )
    odds = [named(engine.exp(x=result.gap(c)), f"odds_{c}") for c in result.classes]
    query = _EXTEND(columns=odds, stage=stage)
    stage = stages.add(
        "odds", query, "Relative to the best, so that the sum is never zero", costly=True
    )
    summed = named(total([ref("s", f"odds_{c}") for c in result.classes]), "total")
    return Posterior(
        stages.add("posterior", _EXTEND(columns=summed, stage=stage), costly=True), result.classes
    )


def _if_possible(score: Sql, value: Sql) -> Sql:
    return _IF_POSSIBLE(score=score, ruled_out=double(RULED_OUT / 10), value=value)


def _greatest(values: Sequence[Sql], engine: Engine) -> Sql:
    if len(values) == 1:
        return values[0]
    # SQLite allows a function 127 arguments.
    if len(values) > 100:
        return _greatest([_greatest(batch, engine) for batch in in_batches(values, 100)], engine)
    return exp.Anonymous(this=engine.greatest, expressions=list(values))
