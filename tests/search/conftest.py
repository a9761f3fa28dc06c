import pytest


@pytest.fixture
def small_segments(tune):
    """Sizes at which a few documents make several segments, and their words get block bounds."""
    tune(GRAIN=8, SMALL_SEGMENT=3, SEGMENT_DOCUMENTS=7, FEW_DOCUMENTS=2, COMMON_WORD=3)
