"""One HTML page about a model, drawn from aggregates. Needs the `report` extra."""
