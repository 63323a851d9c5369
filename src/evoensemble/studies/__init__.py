"""Comparisons of methods, their statistics, and the experiments of the two papers."""
