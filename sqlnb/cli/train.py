"""The `train` and `cross-validate` commands."""

from dataclasses import dataclass
from typing import Annotated, Any

from sqlnb.cli import options as shared
from sqlnb.cli.call import Call
from sqlnb.cli.evaluate import print_evaluation
from sqlnb.cli.options import CsvOptions, Format, Names, option, pairs, repeatable
from sqlnb.cli.running import progress

Target = Annotated[str, option("--target", "COLUMN", "The column to predict.")]
NewName = Annotated[
    str | None, option("--model", "NAME", "The model's table. [default: TARGET_model]")
]
Alpha = Annotated[float, option("--alpha", "X", "Laplace smoothing.")]


@dataclass(frozen=True)
class TrainingOptions:
    features: Annotated[Names, repeatable("--features", "Use only these.")] = None
    exclude: Annotated[Names, repeatable("--exclude", "Do not use this.")] = None
    categorical: Annotated[Names, repeatable("--categorical", "Each value is a level.")] = None
    gaussian: Annotated[Names, repeatable("--gaussian", "Fit a normal curve.")] = None
    binned: Annotated[Names, repeatable("--binned", "Cut where the classes differ.")] = None
    bins: Annotated[
        Names,
        option("--bins", "[COLUMN=]N", "N quantile bins: for all of --binned, or one column."),
    ] = None
    edges: Annotated[Names, option("--edges", "COLUMN=A,B,...", "Cut at these edges.")] = None
    text: Annotated[Names, repeatable("--text", "Count its words.")] = None
    text_variant: Annotated[
        str, option("--text-variant", "NAME", "multinomial, complement or bernoulli.")
    ] = "multinomial"
    min_count: Annotated[int, option("--min-count", "N", "Leave out rarer words.")] = 1
    max_words: Annotated[int, option("--max-words", "N", "Keep only the commonest words.")] = (
        100_000
    )
    null_level: Annotated[Names, repeatable("--null-level", "NULL is a level here.")] = None
    priors: Annotated[
        Names, option("--priors", "CLASS=P", "Once for each class, or the word 'uniform'.")
    ] = None
    weight: shared.Weight = None
    var_smoothing: Annotated[
        float, option("--var-smoothing", "X", "scikit-learn's addition to every variance.")
    ] = 0
    ddof: Annotated[int, option("--ddof", "0|1", "1 for the sample variance, as in R.")] = 0
    method: Annotated[
        str, option("--method", "NAME", "classic, or boosted: slower and more accurate.")
    ] = "classic"
    threshold: shared.Threshold = None
    costs: shared.Costs = None

    def arguments(self) -> dict[str, Any]:
        bins, priors = self.bins or [], self.priors or []
        is_shared = len(bins) == 1 and bins[0].isdecimal()
        return vars(self) | {
            "bins": int(bins[0]) if is_shared else pairs("--bins", bins, int) or None,
            "edges": pairs("--edges", self.edges or [], _numbers),
            "priors": "uniform"
            if priors == ["uniform"]
            else pairs("--priors", priors, float) or None,
            "threshold": shared.threshold_of(self.threshold),
            "costs": shared.costs_of(self.costs),
        }


def _numbers(listed: str) -> list[float]:
    return [float(number) for number in listed.split(",")]


def train(
    *,
    source: shared.SourceArgument,
    target: Target,
    model: NewName = None,
    call: Call,
    options: TrainingOptions,
    alpha: Alpha = 1,
    holdout: Annotated[
        str | None,
        option("--holdout", "SHARE|SOURCE", "Measure the model on rows it has not seen."),
    ] = None,
    min_accuracy: Annotated[
        float | None,
        option("--min-accuracy", "X", "Below this on the holdout, keep the old model."),
    ] = None,
    batch: Annotated[str | None, option("--batch", "ID", "A name for these rows.")] = None,
    csv: CsvOptions,
) -> None:
    """Learn to predict a column, and store the model as a table.

    \b
    sqlnb train data/iris.csv --target Species --model iris
    sqlnb train loans --target default --exclude loan_id --holdout 0.2 --db bank.duckdb
    """
    rows, settings = csv.source(source), options.arguments()
    with (
        call.open(writing=True, optional=True) as database,
        progress("Reading the source") as report,
    ):
        trained = database.train(
            rows,
            target,
            name=model,
            alpha=alpha,
            batch=batch,
            holdout=_holdout(holdout, csv),
            min_accuracy=min_accuracy,
            progress=report,
            **settings,
        )
        if call.sql:
            return
        facts, summary = trained.to_dict(), str(trained)
    if call.format is Format.JSON:
        call.print_json(facts)
    elif call.format is Format.CSV:
        call.print_records(facts["columns"])
    elif trained.holdout:
        print(summary, f"On the holdout: {trained.holdout.table()}", sep="\n\n", flush=True)
    else:
        print(summary, flush=True)
    call.warn(trained.notes)
    call.warn(trained.holdout.notes if trained.holdout else (), "Note")


def _holdout(given: str | None, csv: CsvOptions) -> Any:
    try:
        return None if given is None else float(given)
    except ValueError:
        return csv.source(str(given))


def cross_validate(
    *,
    source: shared.SourceArgument,
    target: Target,
    call: Call,
    folds: Annotated[int, option("--folds", "K", "Stratified by class, unless:")] = 5,
    key: Annotated[
        str | None, option("--key", "COLUMN", "Rows with one key stay together.")
    ] = None,
    time: Annotated[
        str | None, option("--time", "COLUMN", "Predict each period from earlier ones.")
    ] = None,
    fold: Annotated[str | None, option("--fold", "COLUMN", "This gives each row's fold.")] = None,
    seed: Annotated[int, option("--seed", "N", "Another seed deals other folds.")] = 0,
    alpha: Annotated[
        list[float] | None, repeatable("--alpha", "Laplace smoothing to try.", "X")
    ] = None,
    positive: shared.Positive = None,
    options: TrainingOptions,
    csv: CsvOptions,
) -> None:
    """Measure how well training does on rows it has not seen. Stores nothing.

    \b
    sqlnb cross-validate loans --target default --alpha 0.1 --alpha 1
    """
    with call.open(optional=True) as database, progress("Reading the source") as report:
        found = database.cross_validate(
            csv.source(source),
            target,
            folds,
            key=key,
            time=time,
            fold=fold,
            seed=seed,
            alpha=alpha or 1,
            positive=positive,
            progress=report,
            **options.arguments(),
        )
    if not call.sql:
        print_evaluation(found, call)
