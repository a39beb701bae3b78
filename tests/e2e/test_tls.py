"""TLS and mutual TLS, on both ports."""

import contextlib
import shutil
import ssl
import subprocess
import time

import pytest
from harness import complaint, run, wait_until
from secured import Authority

LIST = "/factord.v1.ModelService/ListModels"


def grpc_failure(server, **variables):
    return complaint(
        run("models", FACTORD_SERVER=server.grpc, FACTORD_TOKEN=server.token, **variables)
    )


@pytest.mark.flags(tls=True)
def test_every_kind_of_call_goes_over_tls(guarded, orders, tmp_path):
    guarded.output("fit", "shop", orders, "--factors=2")
    guarded.output("export", "shop", tmp_path / "shop.ckpt")
    assert len(guarded.call("Recommend", model="shop", k=3)["results"][0]["items"]) == 3
    guarded.call("CreateTable", model="shop", table="wide", spec={"width": 1024})
    guarded.fill("shop", "wide", 0, 500, width=1024)
    assert len(guarded.pull("shop", "wide", *range(100))) == 102_400


@pytest.mark.flags(tls=True)
def test_without_tls_only_the_probes_answer(guarded):
    assert "--tls or --ca if it uses TLS" in grpc_failure(guarded)
    guarded.tls = None
    assert [guarded.request("GET", path)[0] for path in ("/healthz", "/readyz")] == [200, 200]
    for method, path in (("POST", LIST), ("GET", "/metrics"), ("GET", "/")):
        status, body = guarded.request(method, path)
        assert status == 400
        assert "write https://" in body


@pytest.mark.flags(tls=True)
def test_a_client_checks_the_servers_certificate(guarded, tmp_path):
    own, other = str(guarded.authority.certificate), str(Authority(tmp_path / "other").certificate)
    advice = "that --ca and --server-name fit"
    assert advice in grpc_failure(guarded, FACTORD_TLS="1")
    assert advice in grpc_failure(guarded, FACTORD_CA=other)
    assert advice in grpc_failure(guarded, FACTORD_CA=own, FACTORD_SERVER_NAME="another.example")
    assert "no certificate in PEM form" in grpc_failure(guarded, FACTORD_CA=str(guarded.log))
    unfit = {"FACTORD_CERT": own, "FACTORD_KEY": str(tmp_path / "other/ca.key")}
    assert "--key is the key of --cert" in grpc_failure(guarded, FACTORD_CA=own, **unfit)
    assert "with no https://" in complaint(
        guarded.run("models", f"--server=https://{guarded.grpc}")
    )
    assert "its gRPC address" in complaint(guarded.run("models", f"--server={guarded.http}"))
    assert "both --cert and --key" in grpc_failure(guarded, FACTORD_CERT=own)


@pytest.mark.flags(tls=True, mutual=True)
def test_mutual_tls_takes_only_the_authoritys_clients_and_still_asks_for_a_token(guarded, tmp_path):
    assert guarded.json("models") == guarded.call("ListModels")
    ca = str(guarded.authority.certificate)
    certificate, key = Authority(tmp_path / "other").issue("client")
    assert "--cert and --key" in grpc_failure(guarded, FACTORD_CA=ca)
    foreign = {"FACTORD_CERT": str(certificate), "FACTORD_KEY": str(key)}
    assert "--cert and --key" in grpc_failure(guarded, FACTORD_CA=ca, **foreign)
    assert guarded.request("POST", LIST, headers={"Authorization": ""})[0] == 401

    guarded.tls = guarded.authority.client_context()
    assert guarded.request("GET", "/readyz")[0] == 200
    for method, path in (("POST", LIST), ("GET", "/metrics")):
        assert "asks for a client certificate" in guarded.request(method, path)[1]
    guarded.tls = guarded.authority.client_context(certificate, key)
    with pytest.raises((ssl.SSLError, ConnectionError)):
        guarded.request("POST", LIST)


@pytest.mark.flags(tls=True)
def test_a_new_certificate_is_taken_up_once_its_key_is_there_too(guarded, tmp_path):
    def days_left():
        return round(
            (guarded.metric("factord_certificate_expiry_timestamp_seconds") - time.time()) / 86400
        )

    new = Authority(tmp_path / "new")
    certificate, key = new.issue("server", days=5)
    shutil.copy(certificate, guarded.authority.directory)
    wait_until(lambda: guarded.metric("factord_reload_failing", files="tls") == 1)
    assert days_left() == 20
    guarded.output("models")
    wait_until(lambda: "is not the key of" in guarded.log.read_text())

    shutil.copy(key, guarded.authority.directory)
    guarded.tls = new.client_context()
    guarded.client_variables = {"FACTORD_CA": str(new.certificate)}
    wait_until(lambda: guarded.run("models").returncode == 0)

    def renewed():
        with contextlib.suppress(ssl.SSLError):
            return days_left() == 5

    wait_until(renewed)


@pytest.mark.parametrize(
    ("files", "status", "cause"),
    [
        ({"cert": "a.crt"}, 2, "--tls-cert requires --tls-key"),
        ({"client-ca": "ca.crt"}, 2, "--tls-client-ca requires --tls-cert"),
        ({"cert": "none.crt", "key": "a.key"}, 1, "cannot read"),
        ({"cert": "a.key", "key": "a.key"}, 1, "a.key has no certificate in PEM form"),
        ({"cert": "a.crt", "key": "a.crt"}, 1, "a.crt has no private key"),
        ({"cert": "a.crt", "key": "ca.key"}, 1, "ca.key is not the key of"),
        ({"cert": "old.crt", "key": "a.key"}, 1, "old.crt ran out on 20"),
        ({"cert": "cut.crt", "key": "a.key"}, 1, "cut.crt cannot be used"),
        ({"cert": "a.crt", "key": "a.key", "client-ca": "a.key"}, 1, "has no certificate"),
    ],
)
def test_faulty_files_stop_the_start(tmp_path, files, status, cause):
    place = tmp_path / "files"
    certificate, key = Authority(place).issue("a")
    expire = ["openssl", "x509", "-in", certificate, "-key", key, "-days", "0"]
    (place / "old.crt").write_bytes(subprocess.check_output(expire))
    (place / "cut.crt").write_text(certificate.read_text() + certificate.read_text()[:200])
    flags = [f"--tls-{flag}={place / name}" for flag, name in files.items()]
    flags += ["--listen=127.0.0.1:0", "--http=127.0.0.1:0", f"--data={tmp_path / 'data'}"]
    assert cause in complaint(run("serve", *flags), status)


@pytest.mark.parametrize("kind", ["ed25519", "ed448", "rsa-pss", "ec -pkeyopt group:P-521"])
def test_a_key_that_pythons_client_cannot_use_stops_the_start(tmp_path, kind):
    files = ["-out", tmp_path / "crt", "-keyout", tmp_path / "key"]
    command = ["openssl", "req", "-x509", "-noenc", "-subj", "/CN=a", "-newkey", *kind.split()]
    subprocess.run([*command, *files], check=True, capture_output=True)
    flags = [f"--tls-cert={tmp_path / 'crt'}", f"--tls-key={tmp_path / 'key'}"]
    flags += ["--listen=127.0.0.1:0", "--http=127.0.0.1:0", f"--data={tmp_path / 'data'}"]
    assert "use RSA, P-256 or P-384" in complaint(run("serve", *flags))
