"""Model and score files."""
