"""Public data that the user asked for, fetched once and checked."""

from pathlib import Path

from crossward.errors import Refusal


def download(url: str, sha256: str, remedy: str, cache: Path | None = None) -> Path:
    import pooch

    folder, name = cache or pooch.os_cache("crossward"), url.rsplit("/", 1)[-1]
    try:
        return Path(pooch.retrieve(url, f"sha256:{sha256}", fname=name, path=folder))
    except OSError as error:
        raise Refusal(
            f"{url} could not be downloaded ({type(error).__name__}). Check the connection, put "
            f"the file in {folder}, or {remedy}."
        ) from None
    except ValueError:
        raise Refusal(
            f"{url} is not the published file: its checksum differs. A proxy may have changed it. "
            f"Try another network, or {remedy}."
        ) from None
