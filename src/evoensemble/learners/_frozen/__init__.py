"""Fitted learners as plain arrays. Importing this registers every one of their records."""

from evoensemble.learners._frozen import _model, _user  # noqa: F401
