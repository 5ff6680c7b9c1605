"""The HTML report: findings, then the notebooks, then how to reproduce it."""
