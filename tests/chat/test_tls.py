import ssl
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from calibration.chat.addresses import AddressPolicy
from calibration.chat.client import Client
from calibration.chat.protocol import ChatError, Prompt
from calibration.chat.providers import OpenAIChatbot
from tests.chat.mock import MockServer, says


def certificate_for(host):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string(f"CN={host}")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return private + builder.sign(key, hashes.SHA256()).public_bytes(pem)


def test_the_certificate_is_checked_against_the_name_although_the_address_is_pinned(tmp_path, monkeypatch):
    (pem := tmp_path / "bot.pem").write_bytes(certificate_for("bot.test"))
    monkeypatch.setattr("calibration.chat.client._tls", lambda: ssl.create_default_context(cafile=pem))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    server = MockServer(says("Hi"))
    server.socket = context.wrap_socket(server.socket, server_side=True)

    def ask(host):
        client = Client(AddressPolicy(["127.0.0.1"], resolver=lambda host, port: ["127.0.0.1"]))
        chatbot = OpenAIChatbot(f"https://{host}:{server.port}/v1", "m", "", client)
        return chatbot.reply(Prompt([{"role": "user", "content": "Hello"}])).text

    with server:
        assert ask("bot.test") == "Hi"
        with pytest.raises(ChatError, match="CERTIFICATE_VERIFY_FAILED"):
            ask("other.test")
    assert len(server.requests) == 1
