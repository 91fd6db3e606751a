"""Certificates for the coordinator and its sites. No private key leaves its machine."""

import re
from datetime import UTC, datetime
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import rsa

from crossward.consortium.flare import certificates, configuration
from crossward.consortium.flare.certificates import Authority, as_pem, key_at
from crossward.consortium.flare.home import Home, checked_address
from crossward.errors import Refusal


def create_authority(folder: Path, host: str, port: int) -> str:
    """Set up the coordinator; return its root's fingerprint. A second call keeps the root."""
    address = checked_address(host, port)
    for home in (Home.of(folder, "server"), Home.of(folder, "admin")):
        home.set_address(address)
    authority = Authority.at(_authority_folder(folder))
    renew_coordinator(folder)
    return certificates.fingerprint_of(authority.root)


def renew_coordinator(folder: Path) -> None:
    """Give the server and its admin new certificates, as each start of the link does."""
    authority = _authority(folder)
    server, admin = Home.of(folder, "server"), Home.of(folder, "admin")
    for home, stem, name, role in (
        (server, "server", certificates.SERVER_NAME, "server"),
        (admin, "client", certificates.ADMIN_NAME, certificates.ADMIN_ROLE),
    ):
        key = key_at(home.startup / f"{stem}.key").public_key()
        home.write(f"startup/{stem}.crt", as_pem(authority.issue(name, role, key)))
        home.write("startup/rootCA.pem", as_pem(authority.root))
    configuration.configure_server(server)
    configuration.configure_admin(admin)


def request_certificate(folder: Path, name: str) -> str:
    """Make the site's key, unless it has one, and return its signing request."""
    check_site_name(name)
    home = Home.of(folder, "site")
    home.write("startup/name", name)
    request = x509.CertificateSigningRequestBuilder(certificates.subject(name, "client"))
    return as_pem(request.sign(key_at(home.startup / "client.key"), hashes.SHA256()))


def sign_request(folder: Path, name: str, csr: str) -> dict[str, str]:
    """Certify the request's key as site `name`; nothing else in the request is used."""
    check_site_name(name)
    authority = _authority(folder)
    try:
        request = x509.load_pem_x509_csr(csr.encode())
        key = request.public_key() if request.is_signature_valid else None
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, rsa.RSAPublicKey) or key.key_size < certificates.KEY_BITS:
        raise Refusal(
            f"The request from {name} is damaged, or was not made by Crossward: ask for it again."
        )
    address = Home.of(folder, "server").address
    return {
        "certificate": as_pem(authority.issue(name, "client", key)),
        "root": as_pem(authority.root),
        "host": address.host,
        "port": str(address.port),
    }


def install_certificate(folder: Path, grant: dict[str, str], fingerprint: str) -> None:
    """Check a grant against the fingerprint and the site's own key, then write the site's kit."""
    home = Home.of(folder, "site")
    if not (home.startup / "client.key").exists():
        raise Refusal(f"{folder} has no private key: use the folder that made the request.")
    try:
        root = x509.load_pem_x509_certificate(grant["root"].encode())
        certificate = x509.load_pem_x509_certificate(grant["certificate"].encode())
        certificate.verify_directly_issued_by(root)
        address = checked_address(grant["host"], grant["port"])
    except (KeyError, ValueError, TypeError, AttributeError, InvalidSignature) as error:
        raise Refusal("The grant is damaged: ask the coordinator to send it again.") from error
    if certificates.fingerprint_of(root) != re.sub(r"[\s:]", "", fingerprint).lower():
        raise Refusal(
            "The grant does not match the fingerprint, so it may not come from your coordinator: "
            "check the fingerprint with them by another route, such as the telephone."
        )
    if certificate.public_key() != key_at(home.startup / "client.key").public_key():
        raise Refusal("The grant is for another site's key: ask for the answer to your request.")
    asked, granted = (home.startup / "name").read_text(), certificates.name_in(certificate)
    if granted != asked:
        raise Refusal(
            f"The grant names this site {granted!r}, but it asked to be {asked!r}: "
            "agree on one name with the coordinator and enrol again."
        )
    _check_dates(certificate)
    home.set_address(address)
    home.write("startup/rootCA.pem", as_pem(root))
    home.write("startup/client.crt", as_pem(certificate))
    configuration.configure_site(home)


def enrolled_name(folder: Path) -> str:
    """The site's name, if it holds a certificate that it can use today."""
    path = Home.of(folder, "site").startup / "client.crt"
    if not path.exists():
        raise Refusal(f"{folder} holds no certificate: enrol this site first.")
    certificate = certificates.certificate_at(path)
    _check_dates(certificate)
    return certificates.name_in(certificate)


def check_site_name(name: str) -> None:
    if not re.fullmatch(r"[a-z][a-z0-9-]{0,40}", name) or name == "server":
        raise Refusal(
            f"{name!r} cannot name a site: use up to 41 lower-case letters, digits and hyphens, "
            "starting with a letter ('server' is reserved)."
        )


def _check_dates(certificate: x509.Certificate) -> None:
    start, end = certificate.not_valid_before_utc, certificate.not_valid_after_utc
    if not start <= datetime.now(UTC) <= end:
        raise Refusal(
            f"This site's certificate is valid only from {start:%Y-%m-%d} to {end:%Y-%m-%d}: "
            "check this machine's clock, or ask the coordinator to renew the certificate."
        )


def _authority_folder(folder: Path) -> Path:
    return folder / "flare" / "authority"


def _authority(folder: Path) -> Authority:
    if not all((_authority_folder(folder) / name).exists() for name in ("root.key", "root.crt")):
        raise Refusal(f"{folder} is not a coordinator's folder: set the consortium up first.")
    return Authority.at(_authority_folder(folder))
