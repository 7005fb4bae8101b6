import numpy as np

from pdloess.engine import scratch


def test_a_block_is_used_again_only_when_no_view_of_it_is_left():
    scratch.idle.clear()
    view = scratch.empty((100, 1000))[5:].T
    address = view.base.ctypes.data
    assert not np.shares_memory(view, other := scratch.empty(100_000))
    del view
    assert scratch.empty(99_000).ctypes.data == address != other.ctypes.data


def test_the_pool_is_bounded():
    scratch.idle.clear()
    arrays = [scratch.empty(2**20) for _ in range(20)]
    del arrays
    assert 0 < sum(len(block) for blocks in scratch.idle.values() for block in blocks) <= 2**26
