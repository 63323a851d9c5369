"""What a search can optimise."""
