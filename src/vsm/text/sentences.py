"""Cuts prose into sentences, with the sentencex library."""

import re
from collections.abc import Iterator


def split(text: str) -> Iterator[str]:
    """Yield the sentences of each paragraph of a text, with single spaces between their words."""
    try:
        import sentencex
    except ImportError as error:
        raise ImportError("document='sentence' needs sentencex: pip install sentencex") from error
    for paragraph in re.split(r"\n\s*\n", text):
        # sentencex would cut at a line's end, and fails at some spaces outside ASCII.
        yield from map(str.strip, sentencex.segment("en", " ".join(paragraph.split())))
