"""Cuts prose into sentences, with the sentencex library."""

import re
from collections.abc import Iterator
from itertools import accumulate, pairwise

# sentencex never cuts inside a quotation, and a speech in a novel may run for a page. So it is
# shown a copy of the text without quotation marks. These changes keep every character's position.
_WITHOUT_QUOTATIONS = (
    (re.compile(r"""[.!?](?=["'”’“»«]+ [a-z])"""), ","),  # "Why?" she asked.
    (re.compile(r"""([.!?。！？])([”’]+|(?:["'“«]+| ?»)(?!\S))"""), r"\2\1"),  # She asked, "Why?"
    (re.compile(r"""["“”„«»]|['‘](?<!\w.)"""), " "),
    (re.compile("[\ud800-\udfff]"), "\ufffd"),  # which sentencex cannot take
)


def split(text: str) -> Iterator[str]:
    """Yield the sentences of each paragraph of a text, with single spaces between their words."""
    try:
        import sentencex
    except ImportError as error:
        raise ImportError("document='sentence' needs sentencex: pip install sentencex") from error
    for wrapped in re.split(r"\n\s*\n", text):
        paragraph = shown = " ".join(wrapped.split())
        for pattern, replacement in _WITHOUT_QUOTATIONS:
            shown = pattern.sub(replacement, shown)
        # The paragraph itself is cut, so no text is lost. An opening mark goes with what follows.
        found = sentencex.segment("en", shown)[:-1]
        starts = accumulate(map(len, found), initial=0)
        ends = [start + len(each.rstrip()) for start, each in zip(starts, found, strict=False)]
        parts = (paragraph[start:end].strip() for start, end in pairwise([0, *ends, None]))
        yield from filter(None, parts)
