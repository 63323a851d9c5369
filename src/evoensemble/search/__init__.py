"""From stored scores to a combiner, and the estimate of its quality."""
