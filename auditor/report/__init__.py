"""The report. `writing` computes its `sections` once, and `webpage`, `markup` and the JSON are views of them."""
