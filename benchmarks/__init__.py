"""Benchmarks. Without this file, the `benchmarks` package that Opacus installs would hide them."""
