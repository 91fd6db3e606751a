"""Random numbers addressed by what they are for, so that no result depends on scheduling."""

import hashlib
import secrets
from typing import Any

import numpy as np
from numpy.typing import NDArray


def key(*labels: str | int | None) -> int:
    """64 bits that depend on every label."""
    text = "\x1f".join(map(str, labels))
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())


def stream(*labels: str | int | None) -> np.random.Generator:
    return np.random.default_rng(key(*labels))


def secret_stream() -> np.random.Generator:
    """ChaCha20, keyed from the operating system: for noise that nobody may predict."""
    from randomgen import ChaCha

    return np.random.Generator(ChaCha(key=secrets.randbits(256)))


def scramble(keys: NDArray[np.uint64], salt: int | NDArray[np.uint64]) -> NDArray[np.uint64]:
    """One draw for each key, whatever other keys there are (SplitMix64's output function)."""
    bits: Any = keys + salt
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB
    return bits ^ (bits >> 31)
