"""A query's rows into a file, all or nothing."""

import tempfile
from pathlib import Path

from sqlglot import exp

from sqlnb.errors import SqlnbError
from sqlnb.runner import Runner
from sqlnb.syntax import text
from sqlnb.template import Command, Sql

_CSV = Command("COPY :query TO :path (FORMAT csv, HEADER)")
_COPY = {
    ".csv": _CSV,
    ".csv.gz": _CSV,
    ".tsv": Command(r"COPY :query TO :path (FORMAT csv, HEADER, DELIMITER '\t')"),
    ".parquet": Command("COPY :query TO :path (FORMAT parquet)"),
}


def write_file(runner: Runner, query: Sql, path: Path, replace: bool) -> None:
    copy = next((c for suffix, c in _COPY.items() if path.name.lower().endswith(suffix)), None)
    if copy is None:
        raise SqlnbError(f"Cannot tell the format of {str(path)!r}; end it in .csv or .parquet.")
    if path.exists() and not replace:
        raise SqlnbError(f"The file {str(path)!r} exists; use `replace`, or choose another name.")
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".sqlnb_") as folder:
            draft = Path(folder, path.name.lower())
            runner.execute(copy(query=exp.Subquery(this=query), path=text(str(draft))))
            draft.replace(path)
    except OSError as error:
        raise SqlnbError(f"Cannot write {str(path)!r}: {error.strerror}.") from error
