"""Implementations of `Sites`."""
