"""Made-up runs for the site's tests, and the way to their pages."""

import html
import re
from datetime import timedelta

from histories import START
from paceline_collectors.results import store
from paceline_collectors.results.format import Case, Machine, Run, Setup

# Percent of the vendor's speed, as in pytorch_dlprim's published table.
PERF = [77, 62, 74, 56, 60, 60, 76, 71, 87, 68, 73, 95, 66, 70]
KERNEL = (
    "void at::native::elementwise_kernel<128, 2, gpu_kernel_impl_nocast<" + "Functor" * 30 + ">>"
)


class Night:
    """One run, built case by case."""

    def __init__(self, commit, day, machine="Xeon", torch="2.0"):
        date = START + timedelta(day)
        self.run = Run(
            format=1, commit=commit, date=date, machine=Machine(machine), source="paceline"
        )
        self._torch = torch

    def add(self, name, seconds, device="cpu", params=None, **more):
        """With no seconds, `more` says why."""
        setup = self.run.setup_index(Setup(device, "torch", 8, environment={"torch": self._torch}))
        samples = [[seconds * 0.99, seconds, seconds * 1.01]] if seconds else []
        self.run.cases.append(Case(name, params or {}, setup=setup, samples=samples, **more))
        return self

    def save(self, repo):
        store.save(repo.path / "results", self.run)


def page_of(site, kind, title, machine=""):
    """The path of the page of that kind whose title starts so."""
    for page in sorted(site.glob(f"{kind}/*.html")):
        text = html.unescape(page.read_text())
        if re.search("<title>(.*)</title>", text)[1].startswith(title) and machine in text:
            return f"{kind}/{page.name}"
    raise LookupError(title)
