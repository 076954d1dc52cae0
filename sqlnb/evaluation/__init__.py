"""How good predictions are: sums from the database, statistics from the sums."""
