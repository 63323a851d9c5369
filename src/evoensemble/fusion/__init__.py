"""Searches over formulas, calibration, and the plain fusers used as baselines."""
