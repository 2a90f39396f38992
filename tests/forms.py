"""Reads a page's forms and links as a browser would."""

from dataclasses import dataclass, field
from html.parser import HTMLParser
from urllib.parse import urljoin


@dataclass
class Form:
    attributes: dict
    action: str
    values: dict = field(default_factory=dict)  # A list for each name.
    buttons: list = field(default_factory=list)
    unfilled: list = field(default_factory=list)  # The required fields that are empty.

    def send(self, browser, follow=False, **changes):
        return browser.post(self.action, self.values | changes, follow=follow)


class Page(HTMLParser):
    def __init__(self, response):
        super().__init__()
        self.address, self.forms, self.links = response.wsgi_request.get_full_path(), [], []
        self._form = self._select = self._textarea = None
        self.feed(response.text)

    def form_with(self, name):
        return next(form for form in self.forms if name in form.values)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "a" and "href" in given:
            self.links.append(urljoin(self.address, given["href"]))
        elif tag == "form":
            self._form = Form(given, urljoin(self.address, given.get("action", "")))
            self.forms.append(self._form)
        elif self._form and "disabled" not in given:
            self._control(tag, given, self._form)

    def _control(self, tag, given, form):
        name, is_choice = given.get("name"), given.get("type") in ("checkbox", "radio")
        if "required" in given and tag != "select" and not given.get("value"):
            form.unfilled.append(given)
        if tag == "button" and given.get("type") != "button":
            form.buttons.append(given)
        elif tag == "input" and name and (not is_choice or "checked" in given):
            form.values.setdefault(name, []).append(given.get("value", "on" if is_choice else ""))
        elif tag == "select":
            self._select = name
        elif tag == "option" and self._select and ("selected" in given or self._select not in form.values):
            form.values[self._select] = [given.get("value", "")]
        elif tag == "textarea" and name:
            self._textarea, form.values[name] = name, [""]

    def handle_data(self, data):
        if self._textarea:
            self._form.values[self._textarea][0] += data.replace("\n", "\r\n")

    def handle_endtag(self, tag):
        self._textarea = None
        if tag == "form":
            self._form = None
