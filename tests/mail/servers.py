"""A real IMAP server (Dovecot) and a real SMTP server (aiosmtpd), on loopback and with TLS.

tests/conftest.py offers them as the fixtures `mailbox` and `smtp`.
"""

import base64
import grp
import os
import pwd
import shutil
import signal
import socket
import ssl
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from email import message_from_bytes, policy
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from itertools import count
from pathlib import Path

import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from imapclient import IMAPClient

from tests.connectors.support import eventually
from tests.memory.support import free_port

PASSWORD = "correct-horse-battery"
"""Every user's password on both servers. It is also accepted as an OAuth token."""
DOVECOT = shutil.which("dovecot", path=f"{os.environ['PATH']}:/usr/sbin")

_DOVECOT_CONF = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/log
protocols = imap
listen = 127.0.0.1
default_login_user = {user}
default_internal_user = {user}
default_internal_group = {group}
first_valid_uid = 1
first_valid_gid = 0
mail_location = maildir:{folder}/mail/%u
mail_fsync = never
ssl_cert = <{certificate}
ssl_key = <{certificate}
auth_mechanisms = plain xoauth2
auth_failure_delay = 0
passdb {{
  driver = static
  args = password={password} nodelay=y
}}
userdb {{
  driver = static
  args = uid={user} gid={group} home={folder}/mail/%u
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  service_count = 0
  inet_listener imap {{
    port = {plain_port}
  }}
  inet_listener imaps {{
    port = {port}
  }}
}}
"""


def mail(text="Please find our invoice.", attachments=None, **headers):
    """Return a mail's bytes. `reply_to` sets Reply-To, and None leaves a header out."""
    usual = {
        "from_": "Ann Lee <ann@supplier.example>",
        "to": "ap@buyer.example",
        "subject": "Invoice",
        "date": formatdate(),
        "message_id": make_msgid(domain="supplier.example"),
    }
    message = EmailMessage(policy.SMTP)
    for name, value in (usual | headers).items():
        if value is not None:
            message[name.strip("_").replace("_", "-").title()] = value
    message.set_content(text)
    for name, content in (attachments or {}).items():
        message.add_attachment(content, "application", "octet-stream", filename=name)
    return message.as_bytes()


class Authority:
    """A throw-away certificate authority, and its certificate for 127.0.0.1."""

    def __init__(self, folder):
        authority = trustme.CA()
        self.ca_file = folder / "ca.pem"
        authority.cert_pem.write_to_path(self.ca_file)
        self.certificate = authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem


class Dovecot:
    """Serves TLS on `port`, and STARTTLS or no TLS on `plain_port`. Any user's name is known."""

    def __init__(self, authority):
        # Dovecot refuses to read mail as root, and a socket's path must be short.
        self._user = pwd.getpwuid(os.getuid()) if os.getuid() else pwd.getpwnam("nobody")
        self.folder = Path(tempfile.mkdtemp(prefix="dovecot-"))
        self.ca_file, self.port, self.plain_port = authority.ca_file, free_port(), free_port()
        self._numbers = count(1)
        authority.certificate.write_to_path(certificate := self.folder / "server.pem")
        settings = _DOVECOT_CONF.format(
            folder=self.folder,
            user=self._user.pw_name,
            group=grp.getgrgid(self._user.pw_gid).gr_name,
            certificate=certificate,
            password=PASSWORD,
            port=self.port,
            plain_port=self.plain_port,
        )
        (self.folder / "conf").write_text(settings)
        for path in (self.folder, *self.folder.iterdir()):
            os.chown(path, self._user.pw_uid, -1)

    def start(self):
        user = {"user": self._user.pw_uid, "group": self._user.pw_gid, "extra_groups": []}
        command = [DOVECOT, "-F", "-c", self.folder / "conf"]
        self._process = subprocess.Popen(
            command, cwd=self.folder, process_group=0, **{} if os.getuid() else user
        )
        eventually(self._is_listening)

    def _is_listening(self):
        assert self._process.poll() is None, "Dovecot did not start"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.plain_port)) == 0

    def stop(self):
        os.killpg(self._process.pid, signal.SIGKILL)  # Asked to stop, it waits for its clients.
        self._process.wait()

    def close(self):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def log(self):
        return (self.folder / "log").read_text()

    def new_mailbox(self):
        return Mailbox(self, f"ap{next(self._numbers)}@buyer.example")


@dataclass
class Mailbox:
    """One user's mail on a Dovecot. The user's name is their address."""

    server: Dovecot
    address: str

    @contextmanager
    def client(self):
        with IMAPClient("127.0.0.1", self.server.plain_port, ssl=False) as client:
            client.login(self.address, PASSWORD)
            yield client

    def deliver(self, *mails, folder="INBOX", received=None):
        with self.client() as client:
            for each in mails:
                client.append(folder, each, msg_time=received)

    def settings(self):
        """Return the lines of a `[triggers.NAME]` table that read this mailbox."""
        return (
            f'imap = "imaps://127.0.0.1:{self.server.port}/INBOX"\nuser = "{self.address}"\n'
            f'password_env = "MAIL_PASSWORD"\nca_file = "{self.server.ca_file}"\n'
        )


@dataclass
class Sent:
    """A mail that the SMTP server took, with its envelope."""

    sender: str
    recipients: list[str]
    content: bytes

    @property
    def message(self):
        return message_from_bytes(self.content, policy=policy.default)


class Smtp:
    """Keeps what it is sent in `sent`. `tls` is "starttls", "implicit" or None.

    `refused` maps a recipient to the reply that it gets. Each of `faults` answers one mail in
    turn: a reply, or "hang up" to take the mail and close the connection without a word.
    """

    def __init__(self, authority, tls="starttls", requires_login=True):
        self.sent, self.logins, self.refused, self.faults = [], [], {}, []
        self.ca_file, self.port = authority.ca_file, free_port()
        self.url = f"smtp{'s' * (tls == 'implicit')}://127.0.0.1:{self.port}"
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        with authority.certificate.tempfile() as path:
            context.load_cert_chain(path)
        self._options = {
            "ssl_context": context if tls == "implicit" else None,
            "tls_context": context if tls == "starttls" else None,
            "auth_require_tls": tls == "starttls",
        }
        self._requires_login, self._controller = requires_login, None

    def start(self):
        self._controller = Controller(
            self,
            "127.0.0.1",
            self.port,
            server_hostname="mail.buyer.example",
            authenticator=lambda *given: self._log_in(*given[-1]),
            ready_timeout=60,
            **self._options,
        )
        self._controller.start()

    def stop(self):
        controller, self._controller = self._controller, None
        if controller:
            controller.stop()

    def settings(self, address="ap@buyer.example"):
        """Return the lines of a `[tools.NAME]` table that send through this server."""
        return (
            f'mail = "{self.url}"\nfrom = "{address}"\n'
            f'password_env = "MAIL_PASSWORD"\nca_file = "{self.ca_file}"\n'
        )

    def _log_in(self, user, secret):
        self.logins.append(user.decode())
        return AuthResult(success=secret == PASSWORD.encode(), handled=False)

    async def auth_XOAUTH2(self, _server, words):
        user, token, *_ = base64.b64decode(words[1]).split(b"\x01")
        return self._log_in(user.removeprefix(b"user="), token.removeprefix(b"auth=Bearer "))

    async def handle_RCPT(self, _server, session, envelope, address, _options):
        if self._requires_login and not session.authenticated:
            return "530 5.7.0 Authentication required"
        if address not in self.refused:
            envelope.rcpt_tos.append(address)
        return self.refused.get(address, "250 OK")

    async def handle_DATA(self, server, _session, envelope):
        fault = self.faults.pop(0) if self.faults else None
        if fault in (None, "hang up"):
            self.sent.append(Sent(envelope.mail_from, envelope.rcpt_tos, envelope.content))
        if fault == "hang up":
            server.transport.abort()
        return fault or "250 OK"
