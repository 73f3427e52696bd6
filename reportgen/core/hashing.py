"""Deterministic hashes of plain data."""

import hashlib
from collections.abc import Mapping

import msgspec

DIGEST_TOPIC = "digest"


def compute_digest(*values: object) -> str:
    return hashlib.sha256(msgspec.json.encode(values, order="deterministic")).hexdigest()


def encode_digest_key(content_hashes: Mapping[str, str | None]) -> str:
    """By job name, with None for a failed job. Not hashed, so that a migration can edit it."""
    return msgspec.json.encode(content_hashes, order="deterministic").decode()
