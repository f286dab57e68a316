"""The report. Its `sections` are computed once, and its `forms` are views of them."""
