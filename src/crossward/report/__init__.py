"""Results as sentences, a terminal summary and one self-contained HTML page."""
