"""One file a client library. This one picks the driver for a path, a URL or a connection."""

import os
from typing import Any

from sqlnb.drivers.base import Driver, Row
from sqlnb.errors import SqlnbError

__all__ = ["Driver", "Row", "open_driver"]


def open_driver(target: Any, read_only: bool) -> Driver:
    from sqlnb.drivers.duckdb import DuckDBDriver

    if target is None or isinstance(target, str | os.PathLike):
        return DuckDBDriver.open(os.path.expanduser(target or ":memory:"), read_only)
    if type(target).__name__ == "DuckDBPyConnection":
        return DuckDBDriver(target, owned=False)
    raise SqlnbError(f"Cannot connect to a {type(target).__name__}; give a path or a connection.")
