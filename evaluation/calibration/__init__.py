"""How often a verdict is right, on model-written turns that are played back with no live model."""
