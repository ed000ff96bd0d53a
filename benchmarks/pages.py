"""Times a site's pages in Chromium, served from this machine with nothing cached.

Usage: python benchmarks/pages.py SITE
"""

import functools
import http.server
import random
import re
import sys
import threading
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

from paceline_collectors.backends import chromium

PAINTED = "performance.getEntriesByName('first-contentful-paint')[0]?.startTime"
# Notes when a chart is drawn, and how long after a key each change of the table is painted.
WATCH = """
window.painted = [];
let pressed;
const afterPaint = (note) => requestAnimationFrame(() => setTimeout(note));
addEventListener("keydown", (event) => ([pressed, painted] = [event.timeStamp, []]), true);
new MutationObserver(() => afterPaint(() => {
  painted.push(performance.now() - pressed);
  if (document.querySelector("#history [data-drawn]")) window.drawn ??= performance.now();
})).observe(document, { subtree: true, childList: true, attributes: true });
"""


class Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def keystrokes(page, text):
    """Per key: milliseconds until the table answers, and until all its rows have arrived."""
    page.get_by_role("searchbox").click()
    page.wait_for_timeout(500)
    for key in [*text, *["Backspace"] * len(text)]:
        page.keyboard.press(key)
        page.wait_for_timeout(300)
        if painted := page.evaluate("painted"):
            yield painted[0], painted[-1]


def show(name, times):
    print(f"  {name}: median {median(times):.0f} ms, worst {max(times):.0f} ms of {len(times)}")


def main(folder):
    site = Path(folder)
    handler = functools.partial(Quiet, directory=site)
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    drawn = random.Random(0).choices(sorted(site.glob("data/" + "[0-9a-f]" * 12 + ".js")), k=9)
    series = [f"series/{data.stem}.html" for data in drawn]
    names = [re.search('"name":"(.*?)",', data.read_text())[1][:10] for data in drawn[:3]]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium.path())

        def visit(path, read):
            with browser.new_page() as page:
                page.add_init_script(WATCH)
                page.wait_for_timeout(500)  # the browser's own start is not the page's
                page.goto(f"http://127.0.0.1:{server.server_port}/{path}", wait_until="commit")
                return read(page)

        def moment(script):
            return lambda page: page.wait_for_function(script, polling=500).json_value()

        print(f"  overview: {(site / 'index.html').stat().st_size / 1e3:.0f} kB")
        show("it paints", [visit("index.html", moment(PAINTED)) for _ in range(9)])
        keys = [k for n in names for k in visit("index.html", lambda p, n=n: [*keystrokes(p, n)])]
        show("a key is answered", [first for first, _ in keys])
        show("its rows are all there", [last for _, last in keys])
        show("a chart is drawn", [visit(path, moment("window.drawn")) for path in series])
    server.shutdown()


if __name__ == "__main__":
    main(*sys.argv[1:])
