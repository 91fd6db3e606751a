"""Simulated `Sites`, and the ways to fit their schemes in other processes."""
