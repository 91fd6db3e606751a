"""The coordinator's only way to the data."""

from typing import Generic, Protocol, TypeVar

Reply = TypeVar("Reply")


class Request(Generic[Reply]):
    """A question from the closed list that a site answers."""


class Sites(Protocol):
    @property
    def names(self) -> tuple[str, ...]: ...

    @property
    def real(self) -> bool:
        """Whether sites are other parties, who keep their own models and get the final ones."""

    @property
    def masked(self) -> bool:
        """Whether no site's part of a sum can be had."""

    def ask(self, site: int, request: Request[Reply]) -> Reply:
        """One site's reply."""

    def sum(self, request: Request[Reply]) -> Reply:
        """The sum of every site's reply, field by field."""
