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


def is_seeded(draws: np.random.Generator) -> bool:
    """Whether it came from `stream`, and not from an `Entropy`."""
    return isinstance(draws.bit_generator, np.random.PCG64)


def simulated_secret(seed: int, site: int) -> int:
    """By position, so that the spelling of a site's name changes no result."""
    return key(seed, "secret", site)


def fresh_secret() -> int:
    return secrets.randbits(256)


class Entropy:
    """Streams that nobody else can predict: ChaCha20, keyed from the operating system.

    A site that stores its `secret` gets the same streams after a restart, each of them once.
    """

    def __init__(self, secret: int | None = None) -> None:
        self._secret = (fresh_secret() if secret is None else secret).to_bytes(32)
        self._drawn = 0

    def stream(self) -> np.random.Generator:
        from randomgen import ChaCha

        self._drawn += 1
        digest = hashlib.blake2b(self._drawn.to_bytes(8), digest_size=32, key=self._secret).digest()
        return np.random.Generator(ChaCha(key=int.from_bytes(digest)))


def scramble(keys: NDArray[np.uint64], salt: int | NDArray[np.uint64]) -> NDArray[np.uint64]:
    """One draw for each key, whatever other keys there are (SplitMix64's output function)."""
    bits: Any = keys + salt
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB
    return bits ^ (bits >> 31)
