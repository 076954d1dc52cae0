"""One file an engine, its differences stated as data."""

from sqlnb.engines.base import Engine

__all__ = ["Engine"]
