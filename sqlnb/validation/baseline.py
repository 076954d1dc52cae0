"""The rule to beat with many classes: the commonest class, or a key's commonest earlier label."""

from collections.abc import Sequence

from sqlglot import exp

from sqlnb.derived.times import UTC, shifted
from sqlnb.drivers import Runner, Workspace
from sqlnb.evaluation.outcomes import Outcomes, one_if_equal
from sqlnb.evaluation.periods import BY_RULE, Period, by_period, mean_of, shared_columns
from sqlnb.evaluation.predictions import ModelPredictions
from sqlnb.features import Value
from sqlnb.features.values import stored_label
from sqlnb.limits import MAX_CLASSES
from sqlnb.syntax import Source, Sql, Stages, Template
from sqlnb.syntax.trees import (
    aliased,
    all_of,
    carried,
    case,
    double,
    equal,
    integer,
    ref,
    select,
    text,
)
from sqlnb.training.split import Split

# A label's vote is how often its key has had it so far, and then its class's number, so the
# greatest vote so far names the commonest. A row that is to be guessed casts no vote.
_VOTES = Template("""
    SELECT :columns, r.known AS t, :turn AS turn,
           CAST(ROW_NUMBER() OVER (PARTITION BY :keys, r.class_number ORDER BY r.known) * :base
                + r.class_number AS BIGINT) AS vote
    FROM :rows AS r WHERE r.known IS NOT NULL
    UNION ALL
    SELECT DISTINCT :columns, r.t AS t, 1 AS turn, CAST(0 AS BIGINT) AS vote
    FROM :rows AS r WHERE r.t IS NOT NULL
""")
_GUESSES = Template("""
    SELECT * FROM (
        SELECT :columns, r.t AS t, r.turn AS turn,
               MAX(r.vote) OVER (PARTITION BY :keys ORDER BY r.t, r.turn ROWS UNBOUNDED PRECEDING)
                   AS best
        FROM :votes AS r
    ) AS r
    WHERE r.turn = 1
""")
_GUESS = Template("CASE WHEN g.best > 0 THEN g.best % :base ELSE :commonest END")
_GUESSED = Template("SELECT :columns FROM :rows AS s LEFT JOIN :guesses AS g ON :same")
_BASE = integer(MAX_CLASSES + 1)


def compare_classes(
    runner: Runner,
    workspace: Workspace,
    judged: ModelPredictions,
    history: Source,
    split: Split,
    classes: Sequence[str],
) -> tuple[list[Period], Sql]:
    """The periods, with the rule that does better over all of them, and their compared rows.

    `history` has every labelled row, and `classes` are all of its classes.
    """
    engine, stages, trained = runner.engine, Stages(runner.engine), judged.model.classes
    # Of two labels that a key has had equally often, the commoner class is guessed.
    rising = sorted(classes, key=lambda level: trained.get(level, 0))
    actual = judged.truth.columns(engine)["actual"]
    labels = (stored_label(text(level), judged.truth.family, engine) for level in rising)
    number = case((equal(actual, label), integer(i)) for i, label in enumerate(labels, 1))
    columns = history.pick(judged.model.spec.key)
    keys = {f"k{i}": Value.of(column, engine).group().sql for i, column in enumerate(columns)}
    read = keys | {"t": split.times(engine), "class_number": number}
    rows = Outcomes(judged, []).stage(stages, read | judged.order.columns(engine))

    own, commonest = ref("s", "class_number"), integer(len(rising))
    values = shared_columns(judged) | {"listed": ref("s", "is_right"), "is_1": double(1)}
    rules = {"by_class": f"the commonest class ({rising[-1]})"}
    values["by_class"] = one_if_equal(own, commonest)
    if keys:
        whose = " and ".join(column.name for column in columns)
        rules["by_key"] = f"each {whose}'s commonest earlier label"
        values["by_key"] = one_if_equal(own, _GUESS(base=_BASE, commonest=commonest))
        labelled = select(aliased(read | {"known": _known(split, runner)}), history.relation, "src")
        guesses = _guesses(stages, stages.add("history", labelled), list(keys), split)
        same = all_of([equal(ref("s", name), ref("g", name)) for name in (*keys, "t")])
        query = _GUESSED(columns=aliased(values), rows=rows, guesses=guesses, same=same)
    else:
        query = select(aliased(values), rows, "s")
    table = workspace.save(stages.finish(query), is_lasting=True)

    found = by_period(
        runner, Stages(engine), table, {name: mean_of(name) for name in ("listed", *rules)}
    )
    best = max(rules, key=lambda name: round(sum(x[name] * x["n"] for x in found), 6))
    periods = [
        Period(
            **{name: x[name] for name in ("as_of", "n", "log_loss", "constant_loss")},
            rule=rules[best],
            accuracy=x["listed"],
            rule_accuracy=x[best],
        )
        for x in found
    ]
    return periods, select([exp.Star(), *aliased({BY_RULE: ref("s", best)})], table, "s")


def _known(split: Split, runner: Runner) -> Sql:
    """When a row's label is finished."""
    assert split.time is not None
    time = Value.of(split.time, runner.engine)
    return shifted(time, split.horizon, UTC) if split.horizon else split.times(runner.engine)


def _guesses(stages: Stages, history: Sql, keys: Sequence[str], split: Split) -> Sql:
    """For each key and time, the `best` vote of the labels that were finished by then."""
    holes: dict[str, Sequence[Sql]] = {
        "columns": carried("r", keys),
        "keys": [ref("r", name) for name in keys],
    }
    # A label that is known at once must not count at its own time.
    turn = integer(0 if split.horizon and split.horizon.longest else 2)
    votes = stages.add("votes", _VOTES(rows=history, turn=turn, base=_BASE, **holes))
    return stages.add("guesses", _GUESSES(votes=votes, **holes))
