"""What sqlnb needs from a connection."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

from sqlnb.engines import Engine
from sqlnb.errors import DatabaseError, SqlnbError
from sqlnb.schema import Column, TableName

if TYPE_CHECKING:
    import pandas as pd

Row: TypeAlias = tuple[Any, ...]
BATCH_ROWS = 10_000


class Driver(ABC):
    """Runs SQL text. A connection that the caller opened is never closed or reconfigured."""

    engine: ClassVar[Engine]

    def __init__(self, connection: Any, *, owned: bool) -> None:
        self.connection, self.owned = connection, owned

    @abstractmethod
    def execute(self, sql: str) -> None: ...

    @abstractmethod
    def rows(self, sql: str) -> Iterator[Row]:
        """The result, read in batches."""

    @abstractmethod
    def frame(self, sql: str) -> "pd.DataFrame": ...

    @abstractmethod
    def describe(self, sql: str) -> list[Column]:
        """The columns of a SELECT, without running it."""

    @abstractmethod
    def transaction(self) -> AbstractContextManager[Any]:
        """All or nothing. Inside the caller's own transaction, it commits nothing."""

    @abstractmethod
    def explain(self, error: Exception) -> DatabaseError | None:
        """The error in a user's words, or None if it did not come from the database."""

    def register(self, frame: Any) -> TableName:
        """Make a DataFrame readable for as long as the returned name is held."""
        raise SqlnbError(f"{self.engine.name} cannot read a DataFrame; load it into a table first.")

    def close(self) -> None:
        if self.owned:
            self.connection.close()
