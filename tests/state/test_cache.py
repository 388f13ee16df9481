"""One limit bounds what the library keeps between calls, and never changes a request."""

import gc
import tracemalloc

import pytest
from langchain_core.messages import HumanMessage

from langchain_ctxbudget import set_cache_size
from tests.support.histories import log, step, support
from tests.support.models import exact_budget


@pytest.fixture(autouse=True)
def default_size_afterwards():
    yield
    set_cache_size(200)


def megabytes_kept(limit):
    set_cache_size(limit)
    tracemalloc.start()
    for thread in range(40):
        steps = (step(n, log(40, f"ERROR E{thread}{n:03}")) for n in range(6))
        exact_budget().fit([HumanMessage(f"Job {thread}."), *(m for s in steps for m in s)])
    gc.collect()
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return kept / 2**20


def test_memory_stays_near_the_limit():
    assert megabytes_kept(200) > 4
    assert megabytes_kept(1) < 2


def test_the_size_changes_no_request():
    roomy = exact_budget().fit(support()).messages
    set_cache_size(1)
    assert exact_budget().fit(support()).messages == roomy


@pytest.mark.parametrize("size", [0, 1.5, "64", None])
def test_a_bad_size_is_refused(size):
    with pytest.raises(ValueError, match="megabytes must be"):
        set_cache_size(size)
