"""scikit-learn's interface, `save` and `load`."""
