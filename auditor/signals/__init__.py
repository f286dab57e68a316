"""The signals of label noise, and the ranking of suspects."""
