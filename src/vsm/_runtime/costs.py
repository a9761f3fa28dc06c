"""Estimates of the memory that each stage needs, in bytes.

Under a memory budget, a stage compares its estimate with the budget before it starts. It then uses
fewer threads, works in smaller batches, or refuses with the size of a budget that would be enough.
"""

from vsm._runtime.budget import Budget

# The bytes per token during window counting: 4 for its position, 4 for its column if `contexts` are
# given, and the rest for the word counts that each part of the corpus keeps.
PER_WINDOW_TOKEN = 10

_PER_THREAD = 24_000_000  # the chunks of text or blocks of rows that a thread has in progress
_PER_WORD = 200  # a word's slot in a hash table, and its entries in about a dozen arrays
_PER_WORD_AND_THREAD = 50  # a word's entries in a thread's accumulators and its longest row
_PER_LABEL = 64  # the total of a row or a column, and the values computed from it
_PER_SVD_LINE = 128  # a row's or a column's label, its bounds, and its row of a panel
_PER_TEXT_BYTE = 10  # a row's copies while it is parsed, of which Python may widen some fourfold
_PER_WORD_BYTE = 20  # a word's copies in the scanner, the tables and the vocabulary
_TYPICAL_WORDS = 100_000  # the vocabulary size that an error message assumes before text is read


def require(budget: Budget, size: float, what: str, advice: str = "") -> None:
    """Refuse a job that holds `size` bytes, if the budget lacks room for that and one thread."""
    budget.require(size + _PER_THREAD, what, advice)


def reading(n_words: int, n_bytes: int, n_tokens: int = 0, n_documents: int = 0) -> int:
    """Return the peak for reading one part of a corpus, whose distinct words take `n_bytes`."""
    return _PER_WORD * n_words + 6 * n_bytes + 4 * n_tokens + 40 * n_documents


def longest_text(budget: Budget) -> float:
    """Return the bytes of the longest document that may be held whole, such as a table's row."""
    return max(budget.usable - _PER_THREAD, _PER_THREAD / 4) / _PER_TEXT_BYTE


def longest_word(budget: Budget) -> float:
    """Return the bytes of the longest word that may be read."""
    return longest_text(budget) * _PER_TEXT_BYTE / _PER_WORD_BYTE


def largest_page(budget: Budget) -> float:
    """Return the bytes of the largest page of a Parquet file that may be decompressed."""
    return 2 * longest_text(budget)


def too_long(budget: Budget, what: str) -> ValueError:
    """Return the error for a document, a word or a page that is longer than these limits."""
    return ValueError(
        f"memory={budget.size / 1e6:g}MB is too small for {what}, which has to be held whole; "
        f"allow {_PER_WORD_BYTE + 10} times its size, or split it"
    )


def totals(shape: tuple[int, int]) -> int:
    """Return the memory for the row and column totals of a matrix that is being weighted."""
    return _PER_LABEL * sum(shape)


def vocabulary(n_words: int, n_bytes: int) -> int:
    """Return the memory that one thread needs to count with a vocabulary of this size."""
    return _PER_THREAD + (_PER_WORD + _PER_WORD_AND_THREAD) * n_words + 3 * n_bytes


def require_vocabulary(budget: Budget, n_words: int, n_bytes: int) -> None:
    """Refuse a budget that cannot hold a vocabulary. Pass 0 words if it is not known yet."""
    if n_words:
        what = f"a vocabulary of {n_words:,} words"
        budget.require(vocabulary(n_words, n_bytes), what, "raise min_count")
    elif vocabulary(0, 0) > budget.usable:
        what = f"any text, let alone one of {_TYPICAL_WORDS:,} distinct words"
        budget.require(vocabulary(_TYPICAL_WORDS, 10 * _TYPICAL_WORDS), what)


def most_threads(budget: Budget, n_words: int, n_bytes: int) -> float:
    """Return how many threads fit in a third of the memory that is left after a vocabulary."""
    spare = max(budget.usable - vocabulary(n_words, n_bytes), 0)
    return 1 + spare / 3 / _thread(n_words)


def room_for_tokens(budget: Budget, threads: int, n_words: int, n_bytes: int) -> float:
    """Return the memory that is left for tokens beside a vocabulary and the threads."""
    spare = budget.usable - vocabulary(n_words, n_bytes) - (threads - 1) * _thread(n_words)
    # The other estimates are peaks that do not all occur at once. Counting a quarter of them as
    # free gives even the smallest accepted budget a useful batch size.
    return spare + (_PER_THREAD + _PER_WORD * n_words) / 4


def krylov_svd(shape: tuple[int, int], basis: int, k: int, n_vectors: int, itemsize: int) -> int:
    """Return the peak of the Krylov solver, whose basis holds `basis` vectors of the shorter side.

    After the basis is freed, the solver holds `n_vectors` vectors of each side.
    """
    iterating, finishing = min(shape) * (basis + k), sum(shape) * n_vectors
    projected = 5 * 8 * basis**2  # the projected matrix, and LAPACK's workspace to diagonalise it
    return itemsize * max(iterating, finishing) + projected + _PER_SVD_LINE * sum(shape)


def dense_svd(shape: tuple[int, int]) -> int:
    """Return the peak of a full SVD in float64: a dense copy, the factors and a workspace."""
    return 8 * (4 * shape[0] * shape[1] + 6 * min(shape) ** 2)


def require_svd(budget: Budget, size: float, shape: tuple[int, int], k: int) -> None:
    """Refuse a budget that cannot hold the `size` bytes of an SVD with k components."""
    require(
        budget, size, "{:,} components of a {:,} × {:,} matrix".format(k, *shape), "ask for fewer"
    )


def _thread(n_words: int) -> int:
    return _PER_THREAD + _PER_WORD_AND_THREAD * n_words
