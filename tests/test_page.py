"""The page, in headless Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = (
    shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
)
TEXT = "🎉🎉 <img src=x onerror=alert(1)> <b>Bo</b> lost.\nAda won the race in 1843."

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser, server):
    """As narrow as a phone. It may fetch nothing from elsewhere, and raise no error."""
    page, faults = browser.new_page(viewport={"width": 360, "height": 740}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda x: x.url.startswith(server.url) or faults.append(x.url))
    page.goto(server.url)
    expect(page.locator("#answer")).to_have_text("Ada Lovelace")
    yield page
    page.close()
    assert not faults


def test_highlights_as_you_type_after_emoji_and_markup(page):
    page.fill("#context", TEXT)
    page.fill("#question", "")
    page.locator("#question").press_sequentially("When did Ada win?")
    expect(page.locator("#passage mark")).to_have_text("1843")
    assert page.locator("#passage").text_content() == TEXT
    assert page.locator("main img, main b").count() == 0
    expect(page.locator("th[scope=row]")).to_have_text(["When", "did", "Ada", "win", "?"])
    assert page.locator("html").evaluate("x => x.scrollWidth <= x.clientWidth")


def test_the_keyboard_reaches_the_other_candidates(page):
    second = page.locator("#candidates button").nth(1)
    for _ in range(6):  # the file button, the text, the slider, the passage, and two candidates
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(second).to_have_attribute("aria-pressed", "true")
    expect(page.locator("#passage mark")).to_have_text(second.locator("bdi").text_content())


def test_says_when_there_is_no_answer(page):
    page.fill("#question", "What is the capital of Peru?")
    expect(page.locator("#answer")).to_have_text("No answer")
    expect(page.locator("#passage")).to_be_hidden()
    page.fill("#threshold", "0")
    expect(page.locator("#passage")).to_be_visible()
    expect(page.locator("#threshold-shown")).to_have_text("0%")


def test_takes_a_dropped_file_and_refuses_one_that_is_not_text(page):
    for content, answer in [
        ("'Grace wrote its first program.'", "Grace"),
        ("new Uint8Array([255])", "a.txt is not UTF-8 text"),
    ]:
        dropped = page.evaluate_handle(
            "() => { const data = new DataTransfer();"
            f" data.items.add(new File([{content}], 'a.txt')); return data }}"
        )
        page.dispatch_event("#context", "drop", {"dataTransfer": dropped})
        expect(page.locator("#answer")).to_have_text(answer)
