"""The examples that someone is likely to look at."""

from auditor.review.overview import rows_of_interest

__all__ = ["rows_of_interest"]
