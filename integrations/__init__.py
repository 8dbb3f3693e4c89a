"""Runnable recipes, one for each way in: `python -m integrations.NAME MODEL`."""
