"""From a source and a user's options to a stored model."""
