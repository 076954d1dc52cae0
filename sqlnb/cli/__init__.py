"""The command line: arguments in, one API call, output."""

import typer

from sqlnb import __version__
from sqlnb.cli import evaluate, install, models, predict, train, transfer
from sqlnb.cli.running import run

app = typer.Typer(
    help="A naive Bayes classifier that lives in the database.",
    epilog="Exit status: 0 done, 1 an error that you can fix, 2 a wrong call.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    # Plain help needs no Rich, which takes longer to import than all the rest.
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    train.train,
    predict.predict,
    evaluate.evaluate,
    predict.rules,
    models.show,
    models.models,
    models.drop,
    transfer.copy,
    transfer.export,
    transfer.import_,
    install.install,
):
    app.command(command.__name__.rstrip("_"))(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"sqlnb {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(
        False, "--version", callback=_print_version, is_eager=True, help="Print the version."
    ),
) -> None: ...


def main() -> None:
    run(lambda: app(prog_name="sqlnb", standalone_mode=False))
