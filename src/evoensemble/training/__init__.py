"""Each method's fit, from a data set to a model."""
