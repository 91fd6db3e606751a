"""Keys and X.509 certificates in the form that FLARE reads."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from crossward.consortium.flare.home import write_private
from crossward.errors import Refusal

KEY_BITS = 2048
ROOT_LIFETIME = timedelta(days=3650)
LIFETIME = timedelta(days=365)
CLOCK_SKEW = timedelta(days=1)

# No site can take these names, since a site's has no dot.
ROOT_NAME = "root.crossward"
SERVER_NAME = "coordinator.crossward"
ADMIN_NAME = "admin@coordinator.crossward"
ADMIN_ROLE = "project_admin"
ORGANISATION = "crossward"


def key_at(path: Path) -> rsa.RSAPrivateKey:
    """The key in this file, made first if need be. FLARE signs with RSA only."""
    if not path.exists():
        pem = rsa.generate_private_key(65537, KEY_BITS).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        write_private(path, pem.decode())
    try:
        key = serialization.load_pem_private_key(path.read_bytes(), password=None)
    except (ValueError, TypeError):
        key = None
    if not isinstance(key, rsa.RSAPrivateKey):
        raise Refusal(f"{path} is damaged: restore it, or delete it and enrol again.")
    return key


def as_pem(document: x509.Certificate | x509.CertificateSigningRequest) -> str:
    return document.public_bytes(serialization.Encoding.PEM).decode()


def certificate_at(path: Path) -> x509.Certificate:
    return x509.load_pem_x509_certificate(path.read_bytes())


def fingerprint_of(certificate: x509.Certificate) -> str:
    return certificate.fingerprint(hashes.SHA256()).hex()


def name_in(certificate: x509.Certificate) -> str:
    return str(certificate.subject.get_attributes_for_oid(NameOID.COMMON_NAME)[0].value)


def subject(name: str, role: str) -> x509.Name:
    return x509.Name(
        [
            x509.NameAttribute(NameOID.COMMON_NAME, name),
            x509.NameAttribute(NameOID.ORGANIZATION_NAME, ORGANISATION),
            x509.NameAttribute(NameOID.UNSTRUCTURED_NAME, role),
        ]
    )


@dataclass(frozen=True)
class Authority:
    key: rsa.RSAPrivateKey
    root: x509.Certificate

    @classmethod
    def at(cls, folder: Path) -> "Authority":
        """The authority in this folder, made first if need be."""
        key = key_at(folder / "root.key")
        if not (folder / "root.crt").exists():
            draft = _draft(subject(ROOT_NAME, "root"), key.public_key(), key, is_root=True)
            write_private(folder / "root.crt", as_pem(draft.sign(key, hashes.SHA256())))
        return cls(key, certificate_at(folder / "root.crt"))

    def issue(self, name: str, role: str, key: rsa.RSAPublicKey) -> x509.Certificate:
        # Only the server's certificate can serve, so that no site can pose as the coordinator.
        use = (
            ExtendedKeyUsageOID.SERVER_AUTH if role == "server" else ExtendedKeyUsageOID.CLIENT_AUTH
        )
        draft = _draft(subject(name, role), key, self.key, is_root=False)
        draft = draft.add_extension(x509.ExtendedKeyUsage([use]), critical=False)
        host_like = x509.DNSName(name.replace("@", "."))
        draft = draft.add_extension(x509.SubjectAlternativeName([host_like]), critical=False)
        return draft.sign(self.key, hashes.SHA256())


def _draft(
    holder: x509.Name, key: rsa.RSAPublicKey, signer: rsa.RSAPrivateKey, *, is_root: bool
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    usage = x509.KeyUsage(
        digital_signature=True,
        content_commitment=False,
        key_encipherment=not is_root,
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=is_root,
        crl_sign=is_root,
        encipher_only=False,
        decipher_only=False,
    )
    signer_id = x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key())
    return (
        x509.CertificateBuilder()
        .subject_name(holder)
        .issuer_name(subject(ROOT_NAME, "root"))
        .public_key(key)
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - CLOCK_SKEW)
        .not_valid_after(now + (ROOT_LIFETIME if is_root else LIFETIME))
        .add_extension(x509.BasicConstraints(is_root, 0 if is_root else None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key), critical=False)
        .add_extension(signer_id, critical=False)
    )
