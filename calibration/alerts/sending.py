"""One message to one destination: an e-mail, or a Standard Webhook whose body is also a Slack message."""

import base64
import hmac
import html
import json
import smtplib
import time
from dataclasses import dataclass, field
from datetime import datetime
from email.utils import parseaddr
from typing import Any

from django.conf import settings
from django.core.mail import EmailMessage
from django.views.decorators.debug import sensitive_variables

from annotate.refusals import Refusal
from calibration.alerts.destinations import NO_MAIL, webhook_of
from calibration.alerts.models import Destination
from calibration.chat.protocol import ChatError
from calibration.scores.endpoints import address_policy

SECONDS = 10


@dataclass(frozen=True)
class Notice:
    key: str  # The same at every try, so that a receiver can drop a repeat.
    kind: str
    headline: str
    detail: str
    path: str
    created: datetime
    data: dict[str, Any] = field(default_factory=dict)


def send(notice: Notice, destination: Destination) -> None:
    """A failure is a Refusal, which is fit to store and show."""
    subject = " ".join(f"{destination.project.name}: {notice.headline}".split())
    link = (settings.PUBLIC_URL or destination.server) + notice.path
    (_post if destination.encrypted_webhook else _mail)(notice, destination, subject, link)


def _mail(notice: Notice, destination: Destination, subject: str, link: str) -> None:
    if not settings.EMAIL_HOST:
        raise Refusal(NO_MAIL)
    body = "\n\n".join(filter(None, [subject, notice.detail, link]))
    domain = parseaddr(settings.DEFAULT_FROM_EMAIL)[1].rpartition("@")[2]
    headers = {"Message-ID": f"<{notice.key}@{domain}>", "Auto-Submitted": "auto-generated"}
    try:
        EmailMessage(subject, body, to=[destination.name], headers=headers).send()
    except smtplib.SMTPRecipientsRefused as error:
        raise Refusal("The mail server refused this address.") from error
    except smtplib.SMTPResponseException as error:
        raise Refusal(f"The mail server answered {error.smtp_code}. Its operator can check its settings.") from error
    except (OSError, ValueError) as error:
        raise Refusal(f"The mail could not be handed over ({str(error) or type(error).__name__}).") from error


@sensitive_variables()
def _post(notice: Notice, destination: Destination, subject: str, link: str) -> None:
    from calibration.chat.addresses import parse_address  # The HTTP libraries are kept out of start-up.
    from calibration.chat.client import deliver

    address, secret = webhook_of(destination)
    url, now = parse_address(address), str(int(time.time()))
    body = json.dumps(_payload(notice, destination, subject, link))
    signed = hmac.digest(
        base64.b64decode(secret.removeprefix("whsec_")), f"{notice.key}.{now}.{body}".encode(), "sha256"
    )
    signature = f"v1,{base64.b64encode(signed).decode()}"
    headers = {"webhook-id": notice.key, "webhook-timestamp": now, "webhook-signature": signature}
    try:
        deliver(url, headers, body.encode(), address_policy(), SECONDS)
    except ChatError as error:
        raise Refusal(f"The webhook failed: {str(error).replace(url.raw_host.decode(), 'its host')}.") from None


def _payload(notice: Notice, destination: Destination, subject: str, link: str) -> dict[str, Any]:
    # Slack reads &, < and > everywhere, and its other markup only where it is asked to.
    words, target = (html.escape(each, quote=False) for each in (f"{subject}\n{notice.detail}".strip(), link))
    return {
        "type": f"alert.{notice.kind}",
        "timestamp": notice.created.isoformat(),
        "data": notice.data | {"project": destination.project.slug, "url": link},
        "text": f"{words}\n{target}",
        "mrkdwn": False,
        "blocks": [
            {"type": "section", "text": {"type": "plain_text", "text": words[:3000], "emoji": False}},
            {"type": "section", "text": {"type": "mrkdwn", "text": f"<{target}|Open calibrater>", "verbatim": True}},
        ],
    }
