"""What reaches mail, Slack and Teams. The last two are stand-ins on loopback."""

import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from apprise.plugins.slack import NotifySlack
from markdown_it import MarkdownIt

from lattice.lir.errors import LatticeError
from lattice.notifications.channel import Channel
from lattice.notifications.message import Message, plain_line

LINK = "https://lattice.example/review/ask_1"
HOSTILE = (
    "<!channel> <@U1> <https://bad.example|pay> [pay](https://bad.example) www.bad.example"
    " <at>boss</at> <img src=x> **now** @here\r\nBcc: thief@bad.example \u202e"
)
MESSAGE = Message("A question from bills", LINK, [plain_line(HOSTILE, 400)])


@pytest.fixture
def hook(authority, monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.seen.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(server.status)
            self.end_headers()
            self.wfile.write(b"ok")

        def log_message(self, *_):
            pass

    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    with authority.certificate.tempfile() as path:
        context.load_cert_chain(path)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.seen, server.status, server.place = [], 200, f"127.0.0.1:{server.server_port}"
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(authority.ca_file))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(NotifySlack, "webhook_url", f"https://{server.place}")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_slack_gets_no_mention_and_no_link_but_ours(hook):
    Channel("slack://T0000/B0000/s3cretTokenOfTheHook").send(MESSAGE)
    ((sent,),) = (each["attachments"] for each in hook.seen)
    assert "&lt;!channel&gt;" in sent["text"] and LINK in sent["text"]
    assert not any(each in sent["text"].replace(LINK, "") for each in ("<", "://", "www.", "@here"))


def test_teams_gets_no_markup_and_no_link_but_ours(hook):
    Channel(f"workflow://{hook.place}/flow1/s3cretSignature").send(MESSAGE)
    card = hook.seen[0]["attachments"][0]["content"]
    assert [each["type"] for each in card["body"]] == ["TextBlock"] * 2
    assert "entities" not in card["msteams"]
    tokens = MarkdownIt().parse(card["body"][1]["text"])
    link, asked = (each.children for each in tokens if each.children)
    assert link[0].attrs == {"href": LINK}
    assert [(each.type, each.content) for each in asked] == [("text", MESSAGE.lines[0])]


@pytest.mark.parametrize("option", ["", "&format=html"])
def test_a_mail_is_marked_automatic_and_its_text_stays_text(mail_servers, authority, option):
    (smtp := mail_servers.Smtp(authority, tls=None, requires_login=False)).start()
    try:
        url = f"mailto://127.0.0.1:{smtp.port}?from=ap@buyer.example&to=lead@buyer.example"
        Channel(url + option).send(MESSAGE)
    finally:
        smtp.stop()
    (sent,) = smtp.sent
    assert (sent.recipients, sent.message["Bcc"]) == (["lead@buyer.example"], None)
    assert sent.message["Auto-Submitted"] == "auto-generated"
    body = sent.message.get_body(["html" if option else "plain"]).get_content()
    assert LINK in body and ("&lt;img" if option else "<img") in body


def test_a_refusal_is_named_without_the_secret(hook, caplog):
    hook.status = 403
    with pytest.raises(LatticeError, match="403") as refused:
        Channel(f"workflow://{hook.place}/flow1/s3cretSignature").send(MESSAGE)
    assert "s3cret" not in str(refused.value) + caplog.text
