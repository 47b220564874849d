"""Mutual TLS, ended by a proxy, since the development server speaks none."""

import asyncio
import ssl
import subprocess
from contextlib import suppress

import pytest

from lattice import LatticeError
from lattice.cluster.client import Temporal
from lattice.runtime.storage.cluster_setup import ClusterSettings

pytestmark = pytest.mark.cluster


def issue(name, *options):
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    command += f" -subj /CN={name} -keyout {name}.key -out {name}.pem"
    subprocess.run([*command.split(), *options], check=True, capture_output=True)


async def copy(reader, writer):
    with suppress(OSError):
        while data := await reader.read(65536):
            writer.write(data)
    writer.close()


async def test_both_sides_must_show_a_certificate(temporal, monkeypatch):
    issue("ca")
    leaf = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE"
    issue("server", *leaf.split(), "-addext", "subjectAltName=IP:127.0.0.1")
    issue("client", *leaf.split())
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile="ca.pem")
    context.load_cert_chain("server.pem", "server.key")
    context.verify_mode = ssl.CERT_REQUIRED
    context.set_alpn_protocols(["h2"])
    for name, value in {"CA": "ca.pem", "CERT": "client.pem", "KEY": "client.key"}.items():
        monkeypatch.setenv(name, value)

    async def relay(reader, writer):
        answers, onward = await asyncio.open_connection("127.0.0.1", temporal.port)
        await asyncio.gather(copy(reader, onward), copy(answers, writer))

    async def connect(**settings):
        address = f"127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
        endpoint = ClusterSettings(address=address, **settings).endpoint()
        return await Temporal(endpoint).require_namespace()

    proxy = await asyncio.start_server(relay, "127.0.0.1", 0, ssl=context)
    ours, theirs = {"tls_cert_env": "CERT", "tls_key_env": "KEY"}, {"tls_ca_env": "CA"}
    try:
        assert (await connect(**ours, **theirs)).namespace == "default"
        for settings in (ours, theirs, {}):
            with pytest.raises(LatticeError, match="`tls`"):
                await connect(**settings)
    finally:
        proxy.close()
