"""Names resolve through a fake, and the only sockets opened are to this test's own mocks."""

from ipaddress import ip_address

import pytest

from annotate.refusals import Refusal
from calibration.chat.addresses import AddressPolicy, is_public, parse_address
from calibration.chat.client import Client
from calibration.chat.connect import connect
from calibration.chat.protocol import ChatError, Prompt
from calibration.chat.providers import OpenAIChatbot
from tests.chat.mock import Answer, MockServer, says

HELLO = Prompt([{"role": "user", "content": "Hello"}])
KEY = "not-a-real-key-123"


def loopback(host, port):
    return ["127.0.0.1"]


def ask(server, policy):
    return OpenAIChatbot(f"http://bot.test:{server.port}/v1", "m", KEY, Client(policy)).reply(HELLO).text


@pytest.mark.parametrize(
    "address",
    [
        *["127.0.0.1", "10.1.2.3", "192.168.0.9", "169.254.7.7", "100.64.0.1", "0.0.0.0", "224.0.0.9"],
        *["::1", "fe80::1", "fc00::1", "fec0::1", "::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::"],
    ],
)
def test_an_inner_address_is_not_public_in_any_spelling(address):
    assert not is_public(ip_address(address))


def test_an_ordinary_address_is_public():
    assert all(is_public(ip_address(address)) for address in ["11.22.33.44", "::ffff:11.22.33.44", "2600::7"])


def test_a_name_that_resolves_to_a_private_address_is_never_called():
    with MockServer(says("Hi")) as server, pytest.raises(ChatError, match="CALIBRATER_ALLOWED_PRIVATE_HOSTS"):
        ask(server, AddressPolicy(resolver=loopback))
    assert server.requests == []


def test_every_address_of_a_name_must_pass():
    policy = AddressPolicy(["127.0.0.1"], resolver=lambda host, port: ["127.0.0.1", "10.1.2.3"])
    with pytest.raises(ChatError, match="private"):
        policy.checked_addresses("bot.test", 80)


@pytest.mark.parametrize("entry", ["bot.test", "BOT.test:{port}", "127.0.0.1:{port}", "127.0.0.0/8"])
def test_the_operator_can_allow_a_private_address(entry):
    with MockServer(says("Hi")) as server:
        assert ask(server, AddressPolicy([entry.format(port=server.port)], resolver=loopback)) == "Hi"


@pytest.mark.parametrize("entry", ["bot.test:1", "other.test", "10.0.0.0/8", "not/a-network"])
def test_an_allowance_covers_only_what_it_names(entry):
    with MockServer(says("Hi")) as server, pytest.raises(ChatError, match="private"):
        ask(server, AddressPolicy([entry], resolver=loopback))


def test_the_call_goes_to_the_address_that_was_checked_with_no_second_look_up():
    looked_up = []
    policy = AddressPolicy(["127.0.0.1"], resolver=lambda host, port: looked_up.append(host) or ["127.0.0.1"])
    with MockServer(says("Hi")) as server:
        ask(server, policy)
    assert looked_up == ["bot.test"]
    assert server.requests[0].headers["host"] == f"bot.test:{server.port}"


def test_a_redirect_is_not_followed():
    with (
        MockServer(says("Hi")) as elsewhere,
        MockServer(Answer("", 307, {"Location": f"{elsewhere.url}/chat/completions"})) as server,
        pytest.raises(ChatError, match="redirects are not followed"),
    ):
        connect(server.url, "m").reply(HELLO)
    assert elsewhere.requests == []


@pytest.fixture
def proxy(monkeypatch):
    """It answers for itself, and forwards nothing."""
    with MockServer(says("Proxy")) as proxy:
        for scheme in ("http", "https"):
            monkeypatch.setenv(f"{scheme}_proxy", f"http://127.0.0.1:{proxy.port}")
        monkeypatch.setenv("no_proxy", "other.test")
        yield proxy


def test_calls_go_through_the_operators_proxy_unless_it_is_waived(proxy, monkeypatch):
    with MockServer(says("Direct")) as server:
        assert ask(server, AddressPolicy(["bot.test"], resolver=loopback)) == "Proxy"
        assert ask(server, AddressPolicy(operators_own=True, resolver=loopback)) == "Proxy"
        monkeypatch.setenv("no_proxy", "bot.test")
        assert ask(server, AddressPolicy(["bot.test"], resolver=loopback)) == "Direct"


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_proxy_is_no_way_to_a_private_address(proxy, scheme):
    client = Client(AddressPolicy(resolver=loopback))
    with pytest.raises(ChatError, match="private address"):
        OpenAIChatbot(f"{scheme}://bot.test:{proxy.port}/v1", "m", KEY, client).reply(HELLO)
    assert proxy.requests == []


def test_a_proxy_is_given_a_name_only_where_a_certificate_or_the_operator_vouches_for_it():
    def host(address, *allowed):
        return AddressPolicy(allowed, resolver=lambda *_: ["11.22.33.44"]).host_for_proxy(parse_address(address))

    assert host("http://bot.test") == "11.22.33.44"
    assert host("https://bot.test") == host("http://bot.test", "bot.test:80") == "bot.test"


@pytest.mark.parametrize("address", ["file:///x", "ftp://bot.test", "bot.test/v1", "http://", "http://bot.test:99999"])
def test_only_web_addresses_are_taken(address):
    with pytest.raises(Refusal, match="not a web address"):
        parse_address(address)


def test_a_password_in_an_address_is_refused_without_being_repeated():
    with pytest.raises(Refusal) as refusal:
        parse_address("https://me:hunter2@bot.test/v1")
    assert "hunter2" not in str(refusal.value)


def test_a_key_that_the_server_echoes_is_blanked(monkeypatch):
    monkeypatch.setenv("CALIBRATER_BOT_KEY", KEY)
    with MockServer(Answer({"error": f"{KEY} is wrong"}, 401)) as server, pytest.raises(ChatError) as error:
        connect(server.url, "m").reply(HELLO)
    assert "[key] is wrong" in str(error.value)


def test_a_providers_key_is_not_sent_to_another_address(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with MockServer(says("Hi")) as server:
        connect(server.url, "m").reply(HELLO)
    assert "authorization" not in server.requests[0].headers
