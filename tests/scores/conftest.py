import pytest

from calibration.scores.endpoints import save_endpoint
from calibration.scores.models import Endpoint
from tests.chat.mock import MockServer, says
from tests.chat.quick import quick_retries  # noqa: F401

KEY = "not-a-real-key-123"


@pytest.fixture
def server(settings):
    with MockServer(says("1")) as server:
        settings.ALLOWED_PRIVATE_HOSTS = [f"127.0.0.1:{server.port}"]
        yield server


@pytest.fixture
def endpoint(project, server):
    endpoint = Endpoint(project=project, name="Mock", address=server.url, model="m")
    save_endpoint(endpoint, None, KEY)
    return endpoint
