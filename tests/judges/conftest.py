from tests.scores.conftest import endpoint, quick_retries, server  # noqa: F401
