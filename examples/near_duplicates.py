"""Find the records of a CSV or JSON Lines file that are nearly the same.

    python examples/near_duplicates.py FILE ID_COLUMN TEXT_COLUMN [TEXT_COLUMN ...]

Records are compared by their runs of three characters, so that a typing error costs little.
"""

import sys

import vsm

THRESHOLD = 0.6
WORDS = vsm.Tokenizer()


def trigrams(text: str) -> list[str]:
    """Return the runs of three characters, with case and punctuation left out."""
    plain = f" {' '.join(WORDS(text))} "
    return [plain[start : start + 3] for start in range(len(plain) - 2)]


def main(path: str, id_column: str, *columns: str) -> None:
    """Print each pair of similar records, the closest first."""
    corpus = vsm.Corpus.from_files(path, column=columns, name_column=id_column, tokenizer=trigrams)
    for first, second, cosine in vsm.Index.build(corpus, ranking="tfidf").duplicates(THRESHOLD):
        print(f"{cosine:.2f}  {first!r}  {second!r}")


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
