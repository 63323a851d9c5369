"""The scikit-learn classes: validate, wire the steps, predict."""
