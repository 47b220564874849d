import pytest

from tests.support import Project


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """No test finds another's lattice.toml or journal."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LATTICE_HOME", str(tmp_path / ".lattice"))


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(scope="session")
def mail_servers():
    """The module of the mail servers, which needs libraries that the core's tests do without."""
    from tests.mail import servers

    return servers


@pytest.fixture(scope="session")
def authority(mail_servers, tmp_path_factory):
    return mail_servers.Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture(scope="session")
def dovecot(mail_servers, authority):
    if not mail_servers.DOVECOT:
        pytest.skip("needs dovecot")
    (server := mail_servers.Dovecot(authority)).start()
    yield server
    server.close()


@pytest.fixture
def mailbox(mail_servers, dovecot, monkeypatch):
    """An empty mailbox on a real IMAP server, whose password is in $MAIL_PASSWORD."""
    monkeypatch.setenv("MAIL_PASSWORD", mail_servers.PASSWORD)
    return dovecot.new_mailbox()


@pytest.fixture
def smtp(mail_servers, authority, monkeypatch):
    """A real SMTP server with STARTTLS, whose password is in $MAIL_PASSWORD."""
    monkeypatch.setenv("MAIL_PASSWORD", mail_servers.PASSWORD)
    (server := mail_servers.Smtp(authority)).start()
    yield server
    server.stop()
