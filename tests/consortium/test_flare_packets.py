"""The packet protocol's awkward moments, without FLARE."""

import pytest

from crossward.consortium.flare import link
from crossward.consortium.flare.mailboxes import Mailboxes
from crossward.consortium.flare.wire import MOST_BYTES, Kind, Packet
from crossward.errors import Refusal


@pytest.fixture
def mailboxes():
    mailboxes = Mailboxes(["north", "south"])
    mailboxes.post({"north": b"question", "south": b"another"})
    return mailboxes


def call(mailboxes, *fields, site="north"):
    return Packet.decode(mailboxes.answer(site, Packet(*fields).encode()))


def test_repeated_pieces_count_once(mailboxes):
    ticket = call(mailboxes, Kind.POLL).ticket
    for offset, data in [(0, b"ab"), (0, b"ab"), (2, b"cd"), (2, b"cd"), (4, b"e"), (4, b"e")]:
        assert call(mailboxes, Kind.PUT, ticket, offset, 5, data).offset == offset + len(data)
    assert mailboxes.collect() == {"north": b"abcde"}
    assert call(mailboxes, Kind.PUT, ticket, 4, 5, b"e").kind is Kind.RECEIVED


def test_a_restarted_sites_reply_replaces_its_unfinished_one(mailboxes):
    ticket = call(mailboxes, Kind.POLL).ticket
    call(mailboxes, Kind.PUT, ticket, 0, 4, b"ab")
    call(mailboxes, Kind.PUT, ticket, 0, 3, b"xyz")
    assert mailboxes.collect() == {"north": b"xyz"}


def test_a_late_reply_does_not_answer_the_next_message(mailboxes):
    ticket = call(mailboxes, Kind.POLL).ticket
    mailboxes.post({"north": b"next"})
    assert call(mailboxes, Kind.PUT, ticket, 0, 1, b"a").kind is Kind.NOTHING
    assert mailboxes.collect() == {}


def test_a_site_reaches_only_its_own_message(mailboxes):
    ticket = call(mailboxes, Kind.POLL).ticket
    assert call(mailboxes, Kind.FETCH, ticket, site="south").kind is Kind.NOTHING
    assert mailboxes.answer("stranger", Packet(Kind.POLL).encode()) == b""


def test_an_oversized_reply_is_refused_at_its_first_piece(mailboxes):
    ticket = call(mailboxes, Kind.POLL).ticket
    first = Packet(Kind.PUT, ticket, 0, MOST_BYTES + 1, b"a")
    assert mailboxes.answer("north", first.encode()) == b""


def test_oversized_and_misaddressed_messages_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(link, "MOST_BYTES", 3)
    with pytest.raises(Refusal, match=r"west is not a site.*\n.*north is over 3 bytes"):
        link.Link(tmp_path, ["north"]).exchange({"north": b"abcd", "west": b""}, 1)
