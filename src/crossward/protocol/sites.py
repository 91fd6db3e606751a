"""The coordinator's only way to the data."""

from typing import Generic, Protocol, TypeVar

Reply = TypeVar("Reply")


class Request(Generic[Reply]):
    """A question from the closed list that a site answers."""


class Sites(Protocol):
    @property
    def names(self) -> tuple[str, ...]: ...

    def ask(self, site: int, request: Request[Reply]) -> Reply:
        """One site's reply."""

    def sum(self, request: Request[Reply]) -> Reply:
        """The sum of every site's reply, field by field."""
