"""Model-written questions on contracts, policies, tables and more."""
