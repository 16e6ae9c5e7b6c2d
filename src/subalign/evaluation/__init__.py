"""Metrics, plots and the report: the only code that sees target labels."""
