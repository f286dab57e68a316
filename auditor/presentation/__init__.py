"""What the report, the page and the commands all show: marked sentences, phrases, and tables of results."""
