"""One codec, and the formats of model and score files."""
