"""The embedded judge: two frozen encoders, each read by a small head that `evals.judge` fits."""
