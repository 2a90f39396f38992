import socket
import ssl
import threading
from contextlib import suppress
from pathlib import Path
from queue import Empty

import pytest
from celery import Celery

from annotate.config import environment
from annotate.jobs.broker import run_job
from tests.chat.test_tls import certificate_for


def connection_for(home):
    app = Celery(set_as_current=False, fixups=[])
    app.conf.update(environment.broker(home))
    return app.connection_for_write()


def test_a_reader_never_meets_half_a_message(tmp_path, monkeypatch):
    def write_slowly(path, text):
        path.touch()
        seen.append(reader.qsize())
        path.write_bytes(text.encode())

    with connection_for(tmp_path) as connection:
        reader, seen = connection.SimpleQueue("quick"), []
        monkeypatch.setattr(Path, "write_text", write_slowly)
        reader.put("whole")
        assert (seen, reader.get_nowait().payload) == ([0], "whole")


def test_a_message_that_a_power_cut_left_empty_is_passed_over(tmp_path):
    with connection_for(tmp_path) as connection:
        (tmp_path / "queue" / "0.quick.msg").touch()
        (queue := connection.SimpleQueue("quick")).put("whole")
        assert queue.get_nowait().payload == "whole"
        with pytest.raises(Empty):
            queue.get_nowait()


def test_a_long_job_leaves_the_broker_no_message_to_wait_for():
    assert not run_job.acks_late


@pytest.mark.parametrize("scheme", ["rediss", "amqps"])
@pytest.mark.parametrize(("trusted", "cause"), [(False, "self.signed"), (True, "mismatch")])
def test_an_encrypted_broker_must_prove_who_it_is(tmp_path, monkeypatch, scheme, trusted, cause):
    def shake_hands():
        with suppress(OSError), listener.accept()[0] as plain:
            context.wrap_socket(plain, server_side=True).close()

    (pem := tmp_path / "broker.pem").write_bytes(certificate_for("another.test"))
    (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(pem)
    if trusted:
        monkeypatch.setenv("SSL_CERT_FILE", str(pem))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=shake_hands, daemon=True).start()
        monkeypatch.setenv("CELERY_BROKER_URL", f"{scheme}://127.0.0.1:{listener.getsockname()[1]}/0")
        with pytest.raises(Exception, match=f"certificate verify failed.*{cause}"):
            connection_for(tmp_path).ensure_connection(max_retries=0, interval_start=0)
