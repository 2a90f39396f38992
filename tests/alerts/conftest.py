import pytest

from calibration.alerts.destinations import add_destination
from harness.receivers import Webhook

SERVER = "https://calibrater.example.org"


@pytest.fixture
def hook(settings, lead):
    with Webhook() as hook:
        settings.ALLOWED_PRIVATE_HOSTS = [hook.address]
        hook.destination, hook.secret = add_destination(lead.project, hook.url, SERVER, lead.user)
        yield hook


@pytest.fixture
def mailbox(settings, lead, mailoutbox):
    settings.EMAIL_HOST = "in-memory"
    add_destination(lead.project, "lead@example.org", SERVER, lead.user)
    return mailoutbox
