"""Bogdanova, Attoh-Okine and Sakurai (2020), rerun as plans on the ordinary engine."""
