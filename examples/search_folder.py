"""Search the text files in a folder.

python examples/search_folder.py FOLDER QUERY
"""

import sys

import vsm


def main(folder: str, query: str) -> None:
    """Print the five best files, each with what the query's words add to its score."""
    tokenizer = vsm.Tokenizer(stop_words="english", stemmer="english")
    corpus = vsm.Corpus.from_files(folder, document="file", tokenizer=tokenizer)
    index = vsm.Index.build(corpus)
    for path, score in index.search(query, k=5):
        shares = ", ".join(f"{word} {share:.2f}" for word, share in index.explain(query, path))
        print(f"{score:5.2f}  {path!r}  ({shares})")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
