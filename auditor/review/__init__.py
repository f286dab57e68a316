"""Samples, verdicts, and what they decide."""
