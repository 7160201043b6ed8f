"""Drives the console in Chromium. console.rs sets up the vault and runs this."""

import json
import shutil
import sys
from pathlib import Path

from playwright.sync_api import Browser, Page, expect, sync_playwright

SETTING = json.loads(sys.argv[1])
AXE = Path(SETTING["axe"]).read_text(encoding="utf-8")
# Playwright adds --headless, --no-sandbox and a new, empty profile.
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
LAPTOP, PHONE = (1280, 800), (375, 700)
faults: list[str] = []


def audit(page: Page) -> None:
    """Checks the page in hand: light on a laptop, and dark on a phone."""
    assert page.locator("script, [style], [onerror], #pwned").count() == 0, page.url
    assert "\u202e" not in page.content(), page.url
    page.evaluate(AXE)
    for scheme, (width, height) in [("dark", PHONE), ("light", LAPTOP)]:
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": height})
        where = f"{page.url}, {scheme}"
        if page.evaluate("document.documentElement.scrollWidth") > width:
            faults.append(f"{where}: the page scrolls sideways")
        for found in page.evaluate("axe.run({preload: false})")["violations"]:
            if found["impact"] in ("serious", "critical"):
                faults.append(f"{where}: {found['id']}: {found['nodes'][0]['html']}")


def press(page: Page, name: str, role: str = "button") -> None:
    """Works a control by keyboard, and audits the page that comes of it."""
    with page.expect_navigation():
        page.get_by_role(role, name=name).first.press("Enter")
    audit(page)


def watch(page: Page) -> None:
    def on_request(url: str) -> None:
        if not url.startswith(SETTING["url"]) or SETTING["secret"] in url:
            faults.append(f"a request for {url}")

    def on_console(text: str) -> None:
        if "Content Security Policy" in text:
            faults.append(text)

    page.on("request", lambda request: on_request(request.url))
    page.on("console", lambda message: on_console(message.text))
    page.on("dialog", lambda dialog: faults.append(f"a dialog: {dialog.message}"))


def enrol(browser: Browser, name: str) -> Page:
    page = browser.new_context().new_page()
    watch(page)
    page.goto(SETTING["url"])
    audit(page)
    press(page, "Use your one-time code", "link")
    page.get_by_label("One-time code").fill(SETTING["codes"][name])
    page.get_by_label("New passphrase").fill(f"what only {name} knows")
    page.get_by_label("The same again").fill(f"what only {name} knows")
    press(page, "Set passphrase and sign in")
    expect(page.get_by_role("heading", name="Overview")).to_be_visible()
    assert page.evaluate("document.cookie") == ""
    return page


def find(page: Page, words: str, agent: str) -> None:
    press(page, "Tasks", "link")
    page.get_by_label("Words or a task id").fill(words)
    press(page, "Search")
    assert "q=" in page.url
    press(page, agent, "link")


def ask(page: Page, reason: str, button: str) -> None:
    page.get_by_label("Reason, for the trail").fill(reason)
    press(page, button)


def review(alice: Page, bob: Page) -> None:
    find(alice, "tests pass", "tester")
    ask(alice, "Just curious", "Open")
    expect(alice.get_by_role("alert")).to_contain_text("Not opened")

    find(alice, "audit invoices", "reviewer")
    ask(alice, "INC-42 " + SETTING["hostile"], "Ask for approval")
    expect(alice.get_by_role("status")).to_contain_text("awaits 1 more approval")
    assert SETTING["secret"] not in alice.content()

    press(bob, "Overview", "link")
    press(bob, "Requests 1 awaiting you", "link")
    expect(bob.locator("blockquote")).to_contain_text("INC-42 </pre>")
    bob.get_by_label("Note on request").press("Enter")
    press(bob, "Approve")

    press(alice, "Requests", "link")
    expect(alice.get_by_text("approved (1 of 1)")).to_be_visible()
    alice.locator(".request a").click()
    press(alice, "Open")
    expect(alice.locator(".revealed")).to_contain_text(SETTING["secret"])
    press(alice, "Close the text", "link")
    assert SETTING["secret"] not in alice.content()

    press(alice, "Trail", "link")
    rows = alice.locator("tbody tr").all()
    cells = [row.locator("td").all_inner_texts() for row in reversed(rows)]
    assert [(cell[2], cell[3], cell[5]) for cell in cells][-6:] == [
        ("alice", "enrol", "allowed"),
        ("bob", "enrol", "allowed"),
        ("alice", "open", "denied"),
        ("alice", "open", "pending"),
        ("bob", "approve", "allowed"),
        ("alice", "open", "allowed"),
    ], cells


def read_markup(page: Page) -> None:
    """Every page that shows the hostile tree passes through `audit`."""
    shown = SETTING["hostile"].replace("\u202e", "\\u{202e}")
    press(page, "Findings", "link")
    find(page, "delete", "script")
    ask(page, SETTING["hostile"], "Open")
    expect(page.locator(".revealed pre").first).to_contain_text(shown)
    expect(page.locator(".revealed pre ins")).to_contain_text("Delete it all.")
    press(page, "Show in its tree", "link")
    expect(page.locator(".lanes tbody tr")).to_have_count(2)
    # The lines between lanes are drawn for this height.
    assert page.evaluate("document.querySelector('tbody tr').offsetHeight") == 48
    for section in ["Overview", "Trail", "Tasks"]:
        press(page, section, "link")
    page.get_by_label("Words or a task id").fill(SETTING["hostile"])
    page.get_by_label("From").fill(SETTING["hostile"])
    press(page, "Search")
    expect(page.get_by_label("From")).to_have_value(shown)


def export_and_leave(page: Page) -> None:
    press(page, "Exports", "link")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert "Delegation audit report" in download.value.path().read_text("utf-8")
    for missing in ["nowhere", "tasks/0000"]:
        page.goto(f"{SETTING['url']}/console/{missing}")
        audit(page)
    press(page, "Sign out")
    page.goto(f"{SETTING['url']}/console/trail")
    page.get_by_label("Name").fill("alice")
    page.get_by_label("Passphrase").fill("what only alice knows")
    press(page, "Sign in")
    expect(page.get_by_role("heading", name="Trail")).to_be_visible()


def main() -> None:
    chromium = shutil.which("chromium")
    assert chromium, "there is no chromium on PATH"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        alice, bob = enrol(browser, "alice"), enrol(browser, "bob")
        review(alice, bob)
        read_markup(alice)
        export_and_leave(alice)
    assert not faults, "\n".join(faults)


main()
