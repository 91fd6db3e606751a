"""What Crossward says when input is wrong (a refusal) or worth a look (a finding)."""

import errno
from dataclasses import dataclass

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Refusal(ValueError):
    """Bad input. Each problem names the file, column or site, the cause and the remedy."""

    def __init__(self, *problems: str) -> None:
        super().__init__("\n".join(problems))
        self.problems = problems


def refuse_if_any(problems: list[str]) -> None:
    if problems:
        raise Refusal(*problems)


@dataclass(frozen=True)
class Finding:
    """Something that the report's reader must know. It holds no identifier and no small count."""

    code: str
    message: str
    scheme: str | None = None
    """The scheme that it is about, if it is about one."""

    def __str__(self) -> str:
        return f"{self.message} [{self.code}]"
