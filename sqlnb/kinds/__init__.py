"""Feature kinds. Each says what to observe in a column and how statistics become weights."""

from typing import TypeAlias

from sqlnb.kinds.binned import Binned
from sqlnb.kinds.categorical import Categorical
from sqlnb.kinds.gaussian import Gaussian
from sqlnb.kinds.pair import Pair
from sqlnb.kinds.text import Text

Kind: TypeAlias = Gaussian | Categorical | Binned | Pair | Text

__all__ = ["Binned", "Categorical", "Gaussian", "Kind", "Pair", "Text"]
