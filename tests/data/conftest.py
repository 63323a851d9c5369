from tests.notices import notices  # noqa: F401  a fixture
