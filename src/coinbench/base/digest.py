"""Short names for content."""

import hashlib


def digest(*parts: object) -> str:
    """Of bytes, and of plain values whose `repr` says all about them."""
    hasher = hashlib.sha256()
    for part in parts:
        content = part if isinstance(part, bytes) else repr(part).encode()
        hasher.update(b"%d:" % len(content))
        hasher.update(content)
    return hasher.hexdigest()[:32]
