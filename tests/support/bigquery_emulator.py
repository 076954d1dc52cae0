"""Starts bqemulator, in .venv-bigquery."""

import gc
import sys

import duckdb_extensions
import sqlglot
from sqlglot.parsers.bigquery import BigQueryParser

_KEPT = 20
_parse, _trees = sqlglot.parse_one, {}


def parse_once(sql, read=None, **options):
    """The emulator parses a statement some twenty times, and changes few of those trees.

    A change to any part of a tree clears the hash that its root remembers.
    """
    if options:
        return _parse(sql, read, **options)
    tree = _trees.get((sql, read))
    if tree is None or tree._hash is None or tree.parent:
        if len(_trees) > _KEPT:
            _trees.clear()
        tree = _trees[sql, read] = _parse(sql, read)
        hash(tree)
    return tree


if __name__ == "__main__":
    sqlglot.parse_one = parse_once
    # Looking for `FROM t, t.list`, which sqlnb never writes, copies every subquery.
    BigQueryParser.SUPPORTS_IMPLICIT_UNNEST = False
    duckdb_extensions.import_extension("spatial")  # or the emulator would download it
    from bqemulator.cli import main

    gc.set_threshold(200_000)
    main(sys.argv[1:])
