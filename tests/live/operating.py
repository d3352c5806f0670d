"""What an operator does on the page. It is apart from the rig, which also runs where there is no Playwright."""

from playwright.sync_api import expect
from tests.live.rig import status_when


def choose(page, participant):
    page.fill("#participant-id", participant)
    page.click("#choose")
    expect(page.locator("#participant-id")).to_have_value("")
    expect(page.locator("#present")).to_have_text(participant)


def agree_to_flashing(page, client, is_agreed=True):
    """A status that was already on its way can move the tick back for a moment, which `check` takes for a failure."""
    expect(page.locator("#agreed")).to_be_checked(checked=not is_agreed)
    page.click("#agreed")
    status_when(client, lambda status: status["flashing_agreed"] == is_agreed)
    expect(page.locator("#agreed")).to_be_checked(checked=is_agreed)
