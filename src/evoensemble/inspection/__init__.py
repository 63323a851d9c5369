"""What a model says about itself and its predictions, as numbers."""
