"""The fitted model, whichever method made it."""
