"""Heterogeneous bagging: tables of stored votes, the searches over them, and diversity."""
