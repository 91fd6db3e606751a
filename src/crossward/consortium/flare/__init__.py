"""Opaque bytes between a coordinator and its sites, carried by NVIDIA FLARE over mutual TLS.

    link.Link -- socket -- RelayController == FLARE == RelayExecutor -- socket -- link.serve

`enrolment` and `link` are the interface, and import no FLARE: it runs only in child processes,
which start through `guard`, keep no state, and are replaced whenever anything goes wrong.
"""
