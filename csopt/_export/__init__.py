"""A model as one graph from raw columns to the decision, written as SQL or as ONNX."""
