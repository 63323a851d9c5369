"""The searches for the members of a bagged ensemble."""
