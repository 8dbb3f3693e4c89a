"""Scripts that reproduce the results in the docs. Run each as `python -m evals.NAME`."""
