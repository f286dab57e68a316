"""A synthetic corpus, audited from start to end."""
