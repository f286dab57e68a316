"""The corrected dataset: what it is asked to change, what came of that, and its data card."""
