"""The template, and its wording for each kind of model."""
