"""Batches of changes, and the corrected release."""
