import pytest

from langchain_ctxbudget.lab import sample


@pytest.fixture(scope="session")
def saved():
    return sample.talk()
