"""From a model's raw scores to the decision to answer."""
