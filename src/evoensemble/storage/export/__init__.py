"""Fitted models as ONNX graphs, and their formulas as Python and SQL."""
