"""A server's URL, taken apart."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from sqlnb.errors import SqlnbError, listing


@dataclass(frozen=True)
class Url:
    scheme: str
    host: str | None
    port: int | None
    user: str | None
    password: str | None = field(repr=False)
    database: str | None
    options: dict[str, Any]


def split_url(address: str, known_options: Collection[str]) -> Url:
    try:
        url = urlsplit(address)
        port, options = url.port, dict(parse_qsl(url.query))
    except ValueError:
        # Its message quotes the part that it could not read, which may be the password.
        raise SqlnbError(
            "The URL is malformed; in a password write / as %2F and # as %23."
        ) from None
    if options.keys() - set(known_options):
        raise SqlnbError(f"The only options that this URL takes are {listing(known_options)}.")
    user, password, database = (
        unquote(part) if part else None for part in (url.username, url.password, url.path[1:])
    )
    return Url(url.scheme, url.hostname, port, user, password, database, options)
