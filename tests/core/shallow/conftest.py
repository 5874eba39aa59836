import pytest
import torch


@pytest.fixture(autouse=True)
def _one_thread():
    """Tiny networks gain nothing from threads, and crawl when those compete for a core."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)
