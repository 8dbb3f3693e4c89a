"""Fitting a calibration, and a bound on wrong answers."""
