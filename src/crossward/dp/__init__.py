"""Differential privacy at the coordinator, and the accounting that sites share with it."""
