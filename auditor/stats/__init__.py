"""Designs, intervals and scores, as functions of arrays."""
