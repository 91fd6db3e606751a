"""Pairwise masks that cancel in the sum (Bonawitz et al. 2016), with no recovery from drop-outs."""

from collections.abc import Sequence

import numpy as np
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher
from cryptography.hazmat.primitives.ciphers.algorithms import ChaCha20
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from crossward.consortium.fixed_point import Words

FEWEST_SITES = 3
"""With two, each could subtract its own part from the sum."""


def new_private_key() -> str:
    return X25519PrivateKey.generate().private_bytes_raw().hex()


def public_key(private_key: str) -> str:
    return _private(private_key).public_key().public_bytes_raw().hex()


class Masks:
    def __init__(self, private_key: str, roster: Sequence[str]) -> None:
        """`roster` holds every site's public key, this site's included."""
        own, key = roster.index(public_key(private_key)), _private(private_key)
        self._pairs = [
            (n > own, key.exchange(X25519PublicKey.from_public_bytes(bytes.fromhex(other))))
            for n, other in enumerate(roster)
            if n != own
        ]

    def apply(self, words: Words, request_digest: bytes) -> Words:
        """The digest covers the study, its roster, and the request with its number.

        So masks are never used twice, and cancel only if every site got the same request.
        """
        masked, zeros = words.copy(), bytes(words.nbytes)
        for adds, shared in self._pairs:
            key = HKDF(SHA256(), 32, None, b"crossward mask " + request_digest).derive(shared)
            stream = Cipher(ChaCha20(key, bytes(16)), None).encryptor().update(zeros)
            (np.add if adds else np.subtract)(masked, np.frombuffer(stream, "<u8"), out=masked)
        return masked


def _private(key: str) -> X25519PrivateKey:
    return X25519PrivateKey.from_private_bytes(bytes.fromhex(key))
