"""Small pieces of English for messages."""


def plural(count: int, noun: str) -> str:
    """A count with its noun.

    >>> plural(1, "core"), plural(1200, "core")
    ('1 core', '1,200 cores')
    """
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
