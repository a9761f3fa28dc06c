"""Reading the same text from each kind of file, against reading it from plain text."""

import csv
import json
from functools import partial

import vsm
from bench import cache, corpora
from bench.core import MIN_COUNT, sketch_ids
from bench.harness import Peer
from bench.process import Work, in_fresh_process


def write_parquet(rows, path):
    import pyarrow.parquet

    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path)


def write_json_lines(rows, path):
    with open(path, "w", encoding="utf-8") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)


def write_csv(rows, path):
    with open(path, "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([rows[0].keys(), *map(dict.values, rows)])


WRITERS = {
    ".parquet": write_parquet,
    ".jsonl": write_json_lines,
    ".csv": write_csv,
}


def save(text, path):
    unfinished = path.with_suffix(".unfinished")
    lines = enumerate(corpora.lines(text))
    rows = [{"id": f"d{i}", "year": 1900 + i % 100, "text": line} for i, line in lines]
    WRITERS[path.suffix](rows, unfinished)
    unfinished.replace(path)


def read(suffix, text, **options):
    """Return the work of reading a text, after saving it in the format that a suffix names."""
    path = text
    if suffix:
        path = cache.entry("tables", text).with_suffix(suffix)
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            in_fresh_process(save, text, path)  # doing it here would warm this process up
    if suffix == ".parquet":
        import pyarrow.parquet  # noqa: F401  It is an extra, whose import is not timed.

    return Work(
        lambda: vsm.Corpus.from_files(path, document="line", min_count=MIN_COUNT, **options),
        lambda corpus: sketch_ids(corpus.vocabulary, corpus.ids, corpus.offsets),
    )


def run(runner):
    texts = [runner.text] if runner.text else map(corpora.standard, ["prose", "books"])
    details = {"name_column": "id", "metadata": "year"}
    contenders = {
        "plain text": partial(read, ""),
        "Parquet": Peer(partial(read, ".parquet"), "pyarrow", quick=True),
        "JSON Lines": partial(read, ".jsonl"),
        "CSV": partial(read, ".csv"),
        "JSON Lines, with names and years": partial(read, ".jsonl", **details),
        "CSV, with names and years": partial(read, ".csv", **details),
    }
    steps = (runner.compare(f"`{text.name}` to token ids", contenders, text) for text in texts)
    yield "files", [row for rows in steps for row in rows]
