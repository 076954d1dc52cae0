"""The sizes past which sqlnb refuses to work."""

MAX_FEATURES = 2_000
MAX_CLASSES = 1_000
MAX_BINS = 1_000
# The model table has a row for each level and class.
MAX_MODEL_ROWS = 50_000_000
# Squares of larger numbers, summed, could overflow a double.
MAX_MAGNITUDE = 1e100
