import socket
from datetime import timedelta

import pytest
from consortium.flare_parties import enrol, grant_for
from cryptography import x509

from crossward.consortium.flare import certificates
from crossward.consortium.flare.enrolment import (
    create_authority,
    enrolled_name,
    install_certificate,
    request_certificate,
    sign_request,
)
from crossward.consortium.flare.link import coordinator_link, serve
from crossward.errors import Refusal


@pytest.fixture
def fingerprint(tmp_path):
    return create_authority(tmp_path / "coordinator", "localhost", 8002)


def test_a_site_enrols_and_renews_with_a_key_that_stays_private(tmp_path, fingerprint):
    first, second = grant_for(tmp_path, "north"), grant_for(tmp_path, "north")
    assert first["certificate"] != second["certificate"]
    for grant in (first, second):
        install_certificate(tmp_path / "north", grant, fingerprint.upper())
        assert "PRIVATE" not in str(grant)
    assert enrolled_name(tmp_path / "north") == "north"
    assert {key.stat().st_mode & 0o777 for key in tmp_path.rglob("*.key")} == {0o600}


def test_setting_up_again_keeps_the_root(tmp_path, fingerprint):
    assert create_authority(tmp_path / "coordinator", "localhost", 8003) == fingerprint
    assert grant_for(tmp_path, "north")["port"] == "8003"


def test_the_coordinator_chooses_the_name(tmp_path, fingerprint):
    request = request_certificate(tmp_path / "north", "north")
    grant = sign_request(tmp_path / "coordinator", "south", request)
    certificate = x509.load_pem_x509_certificate(grant["certificate"].encode())
    assert certificate.subject == certificates.subject("south", "client")
    with pytest.raises(Refusal, match="names this site 'south'"):
        install_certificate(tmp_path / "north", grant, fingerprint)


def test_wrong_grants_are_refused(tmp_path, fingerprint):
    grant = grant_for(tmp_path, "north")
    create_authority(tmp_path / "other" / "coordinator", "localhost", 8002)
    foreign = grant_for(tmp_path / "other", "north")
    for wrong, cause in [
        (foreign, "does not match the fingerprint"),
        (foreign | {"root": grant["root"]}, "damaged"),
        (grant_for(tmp_path, "south"), "another site's key"),
        (grant | {"host": "localhost?connection_security=clear"}, "damaged"),
        ({}, "damaged"),
    ]:
        with pytest.raises(Refusal, match=cause):
            install_certificate(tmp_path / "north", wrong, fingerprint)
    with pytest.raises(Refusal, match="enrol this site first"):
        serve(tmp_path / "north", lambda message: (message, True), patience=1)


def test_an_expired_certificate_is_refused(tmp_path, fingerprint, monkeypatch):
    monkeypatch.setattr(certificates, "LIFETIME", timedelta(hours=-1))
    with pytest.raises(Refusal, match="renew"):
        install_certificate(tmp_path / "north", grant_for(tmp_path, "north"), fingerprint)


def test_a_damaged_request_is_refused(tmp_path, fingerprint):
    with pytest.raises(Refusal, match="damaged"):
        sign_request(tmp_path / "coordinator", "north", "not a request")


@pytest.mark.parametrize("name", ["", "server", "North", "a.b", "../a", "a\n", "a" * 42])
def test_bad_names_are_refused(tmp_path, name):
    with pytest.raises(Refusal, match="cannot name a site"):
        request_certificate(tmp_path, name)


@pytest.mark.parametrize(("host", "port"), [("0.0.0.0", 1), ("0", 1), ("", 1), ("localhost", 0)])
def test_bad_addresses_are_refused(tmp_path, host, port):
    with pytest.raises(Refusal, match="give"):
        create_authority(tmp_path, host, port)


def test_a_busy_port_is_refused(tmp_path):
    port = enrol(tmp_path, [])
    with (
        socket.create_server(("127.0.0.1", port)),
        pytest.raises(Refusal, match="cannot listen"),
        coordinator_link(tmp_path / "coordinator", ["north"]),
    ):
        pass
