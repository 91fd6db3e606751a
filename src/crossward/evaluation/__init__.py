"""Statistics to metrics, intervals and gains."""
