"""Membership attacks. They work on per-patient signals, so they run at the site."""
