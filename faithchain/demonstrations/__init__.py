"""Demonstrations: the store that selects them, and the making of counterfactual ones."""
