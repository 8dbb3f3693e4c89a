"""Runnable recipes, one for each way in. Each takes a model's name: `python -m integrations.NAME MODEL`."""
