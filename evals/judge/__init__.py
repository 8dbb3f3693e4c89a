"""Fits the embedded judge's heads, and measures them on data that they were not fitted on."""
