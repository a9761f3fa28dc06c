"""The command that describes a file, or this installation."""

from typing import Any

import numpy as np
import scipy

import vsm
from vsm._base.types import Json
from vsm._runtime import cpu, tuning
from vsm._runtime.context import thread_count
from vsm._saving.stored import read_all
from vsm.cli import _options, _output
from vsm.cli._arguments import Arguments, command


@command("file --json")
def info(arguments: Arguments) -> None:
    """Check and describe a file, or with no file, this installation."""
    record: Json = {"vsm": vsm.__version__, "vector path": cpu.LEVELS[tuning.VECTOR_LEVEL]}
    if arguments.file is None:
        record |= {"threads": thread_count(None)}
        record |= {"numpy": np.__version__, "scipy": scipy.__version__}
    else:
        loaded = _options.load_any(arguments.file)
        read_all(loaded)
        settings = loaded._settings()
        record = {"file": arguments.file, **sizes(loaded), "settings": settings, **record}
    _output.fields(record, arguments.json)


def sizes(stored: Any) -> Json:
    """Return the kind and the dimensions of an object."""
    record: Json = {"kind": stored._kind}
    if isinstance(stored, vsm.Corpus):
        record |= {"documents": len(stored), "tokens": len(stored.ids)}
        record |= {"words": len(stored.vocabulary)}
    elif isinstance(stored, vsm.Statistics):
        record |= {"documents": stored.n_documents, "words": len(stored.words)}
    elif isinstance(stored, vsm.Matrix):
        record |= {"rows": stored.shape[0], "columns": stored.shape[1]}
        record |= {"stored": int(stored.values.nnz), "dtype": stored.values.dtype.name}
    elif isinstance(stored, vsm.Index):
        record |= {"documents": len(stored), "words": stored._snapshot.documents.n_words()}
    elif isinstance(stored, vsm.SVD):
        record |= {"rows": len(stored.rows), "columns": len(stored.columns)}
        record |= {"components": len(stored.s), "energy": float(stored.energy[-1])}
    else:
        record |= {"words": len(stored), "dimensions": stored.values.shape[1]}
        record |= {"dtype": stored.values.dtype.name}
    return record
