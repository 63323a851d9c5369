"""Tables, targets, splits and stored scores, checked once and held in memory."""
