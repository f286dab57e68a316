"""One model of claims, which starts from the signals and learns from verdicts, and the suspects that it lists."""
