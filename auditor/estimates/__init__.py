"""What the verdicts show of the whole dataset: its error rate, by relation and by category, and models' scores."""
