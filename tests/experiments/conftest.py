from tests.learning.fixtures import models

__all__ = ["models"]
