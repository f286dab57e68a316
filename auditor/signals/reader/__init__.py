"""The reader: a natural language inference model that says whether a sentence states a claim."""
