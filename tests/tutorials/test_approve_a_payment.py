import re
import shutil
from types import SimpleNamespace

import pytest

from tests.api.serving import eventually
from tests.studio.conftest import browser, visit  # noqa: F401
from tests.studio.payable import approve, link_in, posted_in_sqlite
from tests.tutorials.reader import TUTORIALS, Reader

pytestmark = [pytest.mark.browser, pytest.mark.model]


def token_in(printed):
    return re.search(r"lat_\S+", printed)[0]


@pytest.mark.skipif(not shutil.which("sqlite3"), reason="needs sqlite3")
def test_a_payment_is_approved_from_a_link(tmp_path, smtp, visit, monkeypatch):  # noqa: F811
    monkeypatch.setenv("SSL_CERT_FILE", str(smtp.ca_file))
    books = tmp_path / "books"
    with Reader("approve-a-payment", tmp_path) as reader:
        reader.follow("Make the project")
        token = token_in(reader.follow("Start the server"))
        url = eventually(lambda: re.search(r"http://[\d.:]+", reader.printed))[0]
        server = SimpleNamespace(url=url)
        approve(visit(server, "/review", token=None), token, "Post 250.08 GBP to Larch Stationery")
        eventually(lambda: posted_in_sqlite(books))
        reader.follow("See the row")

        page = (TUTORIALS / "approve-a-payment.md").read_text("utf-8")
        person, notify = re.search(r"```toml\n\[people]\n(.*?)\n(.*?)```", page, re.DOTALL).groups()
        settings = re.sub("(?m)^workshop = .*", person, (books / "lattice.toml").read_text())
        settings += notify.replace("smtp.example.com", f"127.0.0.1:{smtp.port}")
        (books / "lattice.toml").write_text(settings)
        token = token_in(reader.follow("Send the link by mail"))
        (told,) = eventually(lambda: smtp.sent)
        approve(visit(server, link_in(told), token=None), token, "Post 6747.3 EUR")

        listing = "lattice inbox --by controller"
        request = eventually(lambda: re.search(r"ask_\w+", reader.type(listing)))[0]
        reader.follow("Add the second approval", REQUEST=request)
