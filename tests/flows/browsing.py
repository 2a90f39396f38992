import shutil

from axe_playwright_python.sync_playwright import Axe

from tests.study import PASSWORD

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
WCAG_AA = {"runOnly": {"type": "tag", "values": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"]}}
COLOURS = {"runOnly": {"type": "rule", "values": ["color-contrast", "link-in-text-block"]}}
NO_COLOURS = {"rules": {rule: {"enabled": False} for rule in COLOURS["runOnly"]["values"]}}
# Carrying axe's whole result out of the page takes longer than its checks.
VIOLATIONS = """async options => (await axe.run(options)).violations.flatMap(
    violation => violation.nodes.map(node => `${violation.id}: ${node.html} ${node.failureSummary}`))"""
OVERLAPPING_LABELS = """[...document.querySelectorAll('svg')].flatMap(plot => {
    const labels = [...plot.querySelectorAll('text')].map(label => [label.textContent, label.getBoundingClientRect()]);
    return labels.flatMap(([one, a], place) => labels.slice(0, place)
        .filter(([, b]) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom)
        .map(([other]) => `${one} on ${other}`));
})"""


def find_chromium():
    return next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)


def log_in(page, url, name, password=PASSWORD):
    page.goto(f"{url}/login/")
    page.get_by_label("Username").fill(name)
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Log in").click()
    page.get_by_role("button", name="Log out").wait_for()
    return page


def assert_accessible(page, colours=True):
    if not page.evaluate("'axe' in window"):
        page.evaluate(Axe().axe_script)
    for scheme, rules in [("dark", COLOURS), ("light", WCAG_AA)] if colours else [("light", WCAG_AA | NO_COLOURS)]:
        page.emulate_media(color_scheme=scheme)
        assert page.evaluate(VIOLATIONS, rules | {"resultTypes": ["violations"]}) == [], f"{page.url}, {scheme}"


def intercept_once(page, url, handle):
    """Call it before the page loads. Switching interception on or off later lets a request slip past now and then."""
    unused = [handle]
    page.route(url, lambda route: unused.pop()(route) if unused else route.continue_())
