"""Training judged on rows that it has not seen: holdouts and cross-validation."""
