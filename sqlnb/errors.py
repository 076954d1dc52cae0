"""The errors and warnings that users see, and the phrases they share."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class SqlnbError(Exception):
    """A problem the user can fix. The command line prints these without a traceback."""

    def __init__(self, message: str) -> None:
        super().__init__(without_passwords(message))


class DatabaseError(SqlnbError):
    """The database refused a statement, which `sql` holds."""

    def __init__(self, message: str, sql: str | None = None) -> None:
        super().__init__(message)
        self.sql = sql


class MissingTableError(DatabaseError):
    """A statement named a table or view that does not exist."""


class SqlnbWarning(UserWarning):
    """The work was done, but the data suggests a mistake."""


def without_passwords(text: str) -> str:
    text = re.sub(r"(://[^\s:/@]*:)\S+@", r"\1***@", text)
    return re.sub(r"(?i)\b(password|pwd|token)=[^\s&;'\"]+", r"\1=***", text)


def listing(items: Iterable[object], most: int = 8) -> str:
    """`'a', 'b' and 'c'`, cut short after `most` items."""
    shown = [repr(item) for item in items]
    if len(shown) > most:
        shown[most:] = [f"{len(shown) - most:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def suggestion(wanted: str, available: Sequence[str]) -> str:
    """A sentence that points from a name that was not found to those that exist."""
    # Warehouses fold names to upper case, so case must not hide a near match.
    folded = {name.casefold(): name for name in available}
    if close := get_close_matches(wanted.casefold(), folded, n=1):
        return f"Did you mean {folded[close[0]]!r}?"
    return f"Choose from {listing(available)}." if available else "There are none yet."


def counted(number: float, noun: str) -> str:
    """`1 row`, `1,200 rows`, `3 classes`."""
    ending = "" if number == 1 else "es" if noun.endswith("s") else "s"
    return f"{number:,.10g} {noun}{ending}"
