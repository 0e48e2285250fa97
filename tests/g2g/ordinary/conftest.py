import pytest

pytest.register_assert_rewrite("tests.g2g.ordinary.results")
