import pytest


@pytest.fixture(params=["thread", "process"])
def executor(request):
    return request.param
