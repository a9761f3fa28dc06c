# The k best items so far, as a binary heap in the caller's arrays. Of two items with equal scores,
# the earlier is the better, so the result does not depend on the order in which they are offered.

from libc.stdint cimport int64_t


cdef struct Heap:  # has the worst of its items at position 0
    double *scores
    int64_t *items
    Py_ssize_t size, k
    double threshold


cdef inline bint worse(double score, int64_t item, double other, int64_t other_item) noexcept nogil:
    return score < other or (score == other and item > other_item)


cdef inline double cutoff(const Heap *heap) noexcept nogil:
    """Return the score below which no item can enter the heap."""
    return heap.scores[0] if heap.size == heap.k else heap.threshold


cdef inline void replace_worst(Heap *heap, double score, int64_t item) noexcept nogil:
    cdef Py_ssize_t place = 0, child = 1
    while child < heap.size:
        if child + 1 < heap.size:
            child += worse(
                heap.scores[child + 1], heap.items[child + 1], heap.scores[child], heap.items[child]
            )
        if not worse(heap.scores[child], heap.items[child], score, item):
            break
        heap.scores[place], heap.items[place] = heap.scores[child], heap.items[child]
        place, child = child, 2 * child + 1
    heap.scores[place], heap.items[place] = score, item


cdef inline void offer(Heap *heap, double score, int64_t item) noexcept nogil:
    """Add an item if it reaches the threshold and is among the k best so far."""
    cdef Py_ssize_t place = heap.size, parent
    if place == heap.k:
        if worse(heap.scores[0], heap.items[0], score, item):
            replace_worst(heap, score, item)
    elif score >= heap.threshold:
        heap.size += 1
        while place:
            parent = (place - 1) // 2
            if not worse(score, item, heap.scores[parent], heap.items[parent]):
                break
            heap.scores[place], heap.items[place] = heap.scores[parent], heap.items[parent]
            place = parent
        heap.scores[place], heap.items[place] = score, item


cdef inline void drain(Heap *heap, int64_t *items, double *scores) noexcept nogil:
    """Empty the heap into two arrays, best first."""
    while heap.size:
        heap.size -= 1
        items[heap.size], scores[heap.size] = heap.items[0], heap.scores[0]
        replace_worst(heap, heap.scores[heap.size], heap.items[heap.size])
