"""The reader: a natural language inference model that says whether a sentence states a claim.

`plan` sets the model and the budget. `wording` spends a part of it on choosing each label's wording, and `interview`
spends the rest where a label is most uncertain. `small` lets a faster model read first, and `student` scores what was
not read. auditor/signals/reading.py runs all this for an audit.
"""
