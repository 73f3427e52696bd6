"""Validates e-mail addresses, to prevent header and SMTP command injection."""

import re
from collections.abc import Iterable
from email.headerregistry import Address

import idna

from reportgen.core.errors import InputError

_ATOM = r"[A-Za-z0-9!#$%&'*+/=?^_`{|}~-]+"
_LABEL = r"(?:[\w-]|[^\x00-\x7f])+"  # `encode_domain` validates the non-ASCII characters
_MAILBOX = re.compile(rf"({_ATOM}(?:\.{_ATOM})*)@({_LABEL}(?:\.{_LABEL})*)")
_NAME_ADDR = re.compile(r'"?([^<>"@]*?)"?\s*<([^<>]*)>')


def parse_address(text: str) -> Address:
    """Either reports@example.com or Reports <reports@example.com>."""
    name_match = _NAME_ADDR.fullmatch(text.strip(" "))
    name, mailbox = name_match.groups() if name_match else ("", text.strip(" "))
    match = _MAILBOX.fullmatch(mailbox)
    # "=?" opens an encoded word, which could hide a line break.
    if match and text.isprintable() and "=?" not in text:
        try:
            return Address(name, match[1], encode_domain(match[2]))
        except UnicodeError:
            pass
    raise InputError(f"{text!r} is not one e-mail address, such as reports@example.com")


def encode_domain(domain: str) -> str:
    """IDNA 2008. The standard library's IDNA 2003 maps "ß" to "ss", which is another domain."""
    # For ASCII, the codec checks label lengths only, so it accepts "_" and IP addresses.
    encoded = domain.encode("idna") if domain.isascii() else idna.encode(domain, uts46=True)
    return encoded.decode().lower()


def parse_mailboxes(addresses: Iterable[str]) -> tuple[str, ...]:
    """Bare addresses, each once."""
    return tuple(dict.fromkeys(parse_address(text).addr_spec for text in addresses))
