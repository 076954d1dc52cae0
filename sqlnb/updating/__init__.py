"""A stored model changed without its old rows: updates, erasures, merges and rollbacks."""
