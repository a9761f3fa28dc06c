"""The labels of a matrix's rows and columns, and the operations that the stages need on them.

The operations are functions and not methods, because users see the methods of `Labels`.
"""

from vsm._labels.labels import *  # noqa: F403
from vsm._labels.vocabulary import *  # noqa: F403
