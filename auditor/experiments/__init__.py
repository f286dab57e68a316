"""The paper's experiments, and one on what cleaning does for a model."""
