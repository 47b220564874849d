"""The Studio's main paths in an ordinary Firefox, which Playwright cannot drive."""

import os
import shutil

import pytest
from selenium import webdriver
from selenium.common import NoSuchElementException, StaleElementReferenceException
from selenium.webdriver import Keys
from selenium.webdriver.support.wait import WebDriverWait

from tests.api.serving import TOKEN, Server, eventually
from tests.studio.bench import FLOW, payments_project

pytestmark = pytest.mark.browser

ENABLED = "not(@disabled or @aria-disabled = 'true')"
LONG = "12345678901234567891"
# Firefox looks up no name, and stops rather than connect to another machine.
OFFLINE_ENVIRONMENT = {"MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1"}
OFFLINE_PREFERENCES = {"network.dns.disabled": True, "network.trr.mode": 5, "network.proxy.type": 0}


@pytest.fixture(scope="module")
def firefox():
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if not program or not (driver := shutil.which("geckodriver")):
        pytest.skip("needs firefox and geckodriver")
    options = webdriver.FirefoxOptions()
    options.binary_location = program
    options.add_argument("--headless")
    options.preferences.update(OFFLINE_PREFERENCES)
    service = webdriver.FirefoxService(driver, env=os.environ | OFFLINE_ENVIRONMENT)
    with webdriver.Firefox(options, service) as firefox:
        firefox.set_window_size(1280, 900)
        yield firefox


@pytest.fixture(scope="module")
def server(firefox, tmp_path_factory):
    with Server(payments_project(tmp_path_factory.mktemp("desk"))) as server:
        firefox.get(f"{server.url}/#token={TOKEN}")
        find(firefox, "//nav")
        yield server


def find(firefox, xpath):
    passing = (NoSuchElementException, StaleElementReferenceException)
    wait = WebDriverWait(firefox, 30, 0.05, passing)
    return wait.until(lambda _: firefox.find_element("xpath", xpath), xpath)


def button(firefox, name):
    return find(firefox, f"//button[starts-with(normalize-space(), '{name}')][{ENABLED}]")


def field(firefox, label):
    return find(firefox, f"//*[@id = //label[. = '{label}']/@for]")


def select(firefox, node):
    find(firefox, f"//*[@data-node = '{node}']/button").click()


def test_edits_are_exact_outlive_a_reload_and_merge(firefox, server):
    file = server.project.write("edited.yaml", FLOW)
    firefox.get(f"{server.url}/build?file={file.name}")
    select(firefox, "ask")
    field(firefox, "Ask").send_keys(Keys.BACKSPACE * len("Pay it?"), "Send it?", Keys.ENTER)
    select(firefox, "start")
    field(firefox, "Value").send_keys(Keys.BACKSPACE * len("$in.amount"), LONG, Keys.ENTER)
    firefox.refresh()
    file.write_text(theirs := FLOW.replace("name: payments", "name: theirs"))
    button(firefox, "Save").click()
    eventually(lambda: file.read_text() != theirs)
    mine = theirs.replace("Pay it", "Send it").replace("value: $in.amount", f"value: {LONG}")
    assert file.read_text() == mine


def test_a_run_is_started_and_pays_once_it_is_approved(firefox, server):
    server.project.write("flow.yaml", FLOW)
    firefox.get(f"{server.url}/run?file=flow.yaml")
    field(firefox, "Amount").send_keys("75.5", Keys.ENTER)
    find(firefox, "//*[@data-node = 'ask'][@data-state = 'waiting']")
    assert not server.project.read_lines("paid.txt")
    find(firefox, "//nav//a[contains(., 'Review')]").click()
    button(firefox, "Approve").click()
    assert eventually(lambda: server.project.read_lines("paid.txt")) == ["75.5 to us"]


@pytest.mark.parametrize("path", ["/", "/teach", "/runs"])
def test_the_other_pages_open(firefox, server, path):
    firefox.get(server.url + path)
    find(firefox, "//main[.//h1][not(.//*[contains(@class, 'spinner')])]")
    assert not firefox.find_elements("css selector", "[role=alert]")
