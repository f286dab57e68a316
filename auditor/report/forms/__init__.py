"""The forms that a report takes. Whatever a dataset or a reviewer wrote stays text in each."""
