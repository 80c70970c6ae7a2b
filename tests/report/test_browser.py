"""The page in Chromium."""

import base64
import shutil

import numpy as np
import pandas as pd
import pytest
from selenium import webdriver

import abm_sandwich as sw

MARKUP = '<img src=x onerror="document.title=1"> & <b>'
PLACES = {"49": "Utah", "06": "California", "02": "Alaska", "30": MARKUP, "56": "Wyoming"}


@pytest.fixture(scope="module")
def browser():
    if not (driver := shutil.which("chromedriver")):
        pytest.skip("needs a browser: install chromium and chromium-driver")
    options = webdriver.ChromeOptions()
    # Chromium's own sandbox cannot start in a container.
    for argument in ("--headless", "--no-sandbox", "--disable-dev-shm-usage"):
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as started:
        started.set_network_conditions(offline=True, latency=0, throughput=0)
        yield started


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    """The addresses of the pages of five places and of one, each with two seasons."""
    folder, rng = tmp_path_factory.mktemp("pages"), np.random.default_rng(0)
    dates = pd.date_range("2024-07-06", periods=72, freq="7D")
    wave = 0.02 + np.exp(-(((np.arange(72) % 52 - 26) / 6) ** 2))
    tables = [
        pd.DataFrame(
            {
                "date": dates,
                "location": code,
                "location_name": name,
                "value": rng.poisson(size * wave),
            }
        )
        for (code, name), size in zip(PLACES.items(), (900, 9_000, 200, 2_000, 400), strict=True)
    ]
    curves = sw.read_epicurves(pd.concat(tables), population=5_000_000)
    plans = {MARKUP: [sw.Vaccination(start="2025-11-20", share=0.2)]}
    for name, some in (("many", curves), ("one", curves[0])):
        result = sw.run_sandwich(some, 4, scenarios=plans, adapt=False)
        options = {"title": MARKUP, "unit": f"{MARKUP} stays", "threshold": 900, "stay_days": 5}
        sw.write_report(result, folder / f"{name}.html", **options)
    return {name: (folder / f"{name}.html").as_uri() for name in ("many", "one")}


def show(browser, address, width=1200, scripts=True):
    screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    browser.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": not scripts})
    browser.get(address)


def texts(browser, selector):
    return [element.text for element in browser.find_elements("css selector", selector)]


@pytest.mark.parametrize("page", ["one", "many"])
def test_the_page_works_offline_on_a_phone_and_keeps_text_as_text(browser, pages, page):
    show(browser, pages[page], width=360)
    assert texts(browser, "h1") == [MARKUP]
    assert browser.title.startswith(MARKUP)
    assert not browser.find_elements("css selector", "details[open] img")
    browser.execute_script("for (const d of document.querySelectorAll('details')) d.open = true")
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 360
    assert browser.execute_script("return [...document.images].every(i => i.naturalWidth > 0)")
    assert browser.get_log("browser") == []


def test_the_overview_sorts_by_name_and_by_number(browser, pages):
    show(browser, pages["many"])
    buttons = {b.text: b for b in browser.find_elements("css selector", ".overview button")}
    buttons["Next 4 weeks"].click()
    by_size = ["California", MARKUP, "Utah", "Wyoming", "Alaska"]
    assert texts(browser, ".overview tbody th") == by_size
    buttons["Next 4 weeks"].click()
    assert texts(browser, ".overview tbody th") == by_size[::-1]
    buttons["Location"].click()
    assert texts(browser, ".overview tbody th") == sorted(by_size)


def test_without_scripts_the_overview_leads_to_a_places_answers(browser, pages):
    show(browser, pages["many"], scripts=False)
    assert not texts(browser, "button")
    browser.find_element("css selector", ".overview").find_element("link text", "Utah").click()
    [answers] = texts(browser, "article:target")
    assert answers.startswith("Utah")
    assert "Will we pass 900 occupied beds?" in answers


def test_the_page_opens_with_the_answers_and_last_season_and_prints(browser, pages):
    show(browser, pages["one"])
    [opening] = texts(browser, "header")
    for words in ("stays for Utah", "Is it growing?", "When is the peak", "would avert"):
        assert words in opening
    [picture] = browser.find_elements("css selector", "header img")
    assert b"1 year ago" in base64.b64decode(picture.get_attribute("src").partition(",")[2])
    assert base64.b64decode(browser.print_page()).count(b"/Type /Page\n") in (1, 2, 3)
