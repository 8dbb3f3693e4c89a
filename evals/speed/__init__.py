"""faithchain and its peers, timed side by side: `python -m evals.speed [NAME]...`."""
