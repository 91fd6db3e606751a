"""When two pieces of text are the same name or value, and how messages list them."""

import re
import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches

# `None` is absent on purpose: it is a real answer, as in "complications: None".
_MISSING_WORDS = frozenset(
    {"", "?", ".", "na", "n/a", "n.a.", "nan", "nat", "null", "\\n", "<na>", "#n/a", "#null!"}
)
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u2060\ufeff\u00ad"))
# NFKC would do this too, but would also turn 10² into 102.
_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}
# Three digits after a comma may be thousands, and 1,000 must not become 1.
_DECIMAL = re.compile(r"(-?\d+)(?:\.|,(?!\d{3}$))(\d*?)0*")


def tidy(text: str) -> str:
    """The text without padding, invisible characters or runs of spaces."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(_INVISIBLE).translate(_FULL_WIDTH)
    return " ".join(text.split())


def value_or_blank(text: str) -> str:
    text = tidy(text)
    return "" if text.casefold() in _MISSING_WORDS else text


def name_key(name: str) -> str:
    return tidy(name).casefold()


def label(text: str) -> str:
    """A value as it is shown: 1.0 is 1. Leading zeros stay, since codes 038 and 38 may differ."""
    text = tidy(text)
    decimal = _DECIMAL.fullmatch(text)
    return f"{decimal[1]}.{decimal[2]}".rstrip(".") if decimal else text


def canonical(text: str) -> str:
    """The one spelling of a category, whichever way a file writes it."""
    return label(tidy(text).rstrip(". ") or text).casefold()


def natural_order(text: str) -> tuple[float, list[str | int], str]:
    """A sort key: numbers by value, then text without regard to case, with 2 before 10."""
    value = float(text) if re.fullmatch(r"-?\d+(\.\d+)?", text) else float("inf")
    parts = re.split(r"(\d{1,18})", text.casefold())
    return value, [int(part) if i % 2 else part for i, part in enumerate(parts)], text.casefold()


def listing(values: Iterable[str], limit: int = 8) -> str:
    quoted = [f"'{value[:60]}'" for value in values]
    rest = f" and {len(quoted) - limit} more" if len(quoted) > limit else ""
    return ", ".join(quoted[:limit]) + rest


def suggestion(wanted: str, choices: Iterable[str], otherwise: str = "") -> str:
    by_key = {name_key(choice): choice for choice in choices}
    close = get_close_matches(name_key(wanted), by_key, n=1)
    if close:
        return f"Did you mean '{by_key[close[0]]}'?"
    return otherwise or f"Choose from {listing(by_key.values(), limit=20)}."


def count_in_public(count: int, min_cell: int) -> str:
    return f"fewer than {min_cell}" if count < min_cell else f"{count:,}"
