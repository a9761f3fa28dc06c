"""Reading the same text from each kind of file, against reading it from plain text."""

import csv
import json
from functools import partial

import vsm
from bench import cache, corpora
from bench.core import MIN_COUNT, sketch_ids
from bench.harness import Peer
from bench.process import Work, in_fresh_process


def write_parquet(texts, path):
    import pyarrow.parquet

    pyarrow.parquet.write_table(pyarrow.table({"text": texts}), path)


def write_json_lines(texts, path):
    with open(path, "w", encoding="utf-8") as file:
        file.writelines(json.dumps({"text": text}) + "\n" for text in texts)


def write_csv(texts, path):
    with open(path, "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("id", "text"), *enumerate(texts)])


WRITERS = {
    ".parquet": write_parquet,
    ".jsonl": write_json_lines,
    ".csv": write_csv,
}


def save(text, path):
    unfinished = path.with_suffix(".unfinished")
    WRITERS[path.suffix](corpora.lines(text), unfinished)
    unfinished.replace(path)


def read(suffix, text):
    """Return the work of reading a text, after saving it in the format that a suffix names."""
    path = text
    if suffix:
        path = cache.entry("inputs", text).with_suffix(suffix)
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            in_fresh_process(save, text, path)  # doing it here would warm this process up
    if suffix == ".parquet":
        import pyarrow.parquet  # noqa: F401  No contender's imports are timed.

    return Work(
        lambda: vsm.Corpus.from_files(path, min_count=MIN_COUNT),
        lambda corpus: sketch_ids(corpus.vocabulary, corpus.ids, corpus.offsets),
    )


def run(runner):
    text = runner.text or corpora.standard("all")
    contenders = {
        "plain text": partial(read, ""),
        "Parquet": Peer(partial(read, ".parquet"), "pyarrow", quick=True),
        "JSON Lines": partial(read, ".jsonl"),
        "CSV": partial(read, ".csv"),
    }
    yield "files", runner.compare("A file to token ids", contenders, text)
