"""Running and caching the fits of learners on folds and bags."""
