"""A page as a reader sees it."""

from html.parser import HTMLParser


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        if data.strip() and self.lasttag != "style":
            self.texts.append((self.lasttag, data.strip()))

    def within(self, *tags):
        return [text for tag, text in self.texts if tag in tags]

    def values(self, attribute):
        return [found[attribute] for _, found in self.elements if attribute in found]

    @property
    def text(self):
        return " ".join(text for _, text in self.texts)
