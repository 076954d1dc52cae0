"""Writes the files under sql/ that hold arithmetic, from sqlgen/templates and the compiler."""

from pathlib import Path

from sqlgen.expand import expand
from sqlnb.engines.duckdb import DUCKDB
from sqlnb.engines.postgres import POSTGRES

SQL = Path(__file__).parents[1] / "sql"

_DBT_MACRO = """\
{{# Written by `python -m sqlgen`: sql/{dialect}/sqlnb.sql as a macro, since dbt reads no files. #}}
{{% macro {dialect}__routines() %}}{{% raw %}}
{script}{{% endraw %}}{{% endmacro %}}
"""


def files() -> dict[Path, str]:
    """The text that each generated file should have."""
    texts = {}
    for engine in (DUCKDB, POSTGRES):
        dialect, script = engine.dialect, expand(engine)
        texts[SQL / dialect / "sqlnb.sql"] = script
        macro = SQL / "dbt" / "macros" / "generated" / f"{dialect}.sql"
        texts[macro] = _DBT_MACRO.format(dialect=dialect, script=script)
    return texts
