"""A model as ONNX, Python or SQL."""
