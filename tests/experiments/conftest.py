from tests.learning.fixtures import models
from tests.scores.conftest import endpoint, quick_retries, server

__all__ = ["endpoint", "models", "quick_retries", "server"]
