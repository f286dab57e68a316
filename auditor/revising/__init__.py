"""Moving an audit to a new version of its dataset."""
