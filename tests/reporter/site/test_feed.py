"""The feed and the badge."""

from xml.etree import ElementTree

import feedparser

from histories import load, rows


def badge(repo):
    root = ElementTree.parse(repo.path / "site/badge.svg").getroot()
    return root.get("aria-label"), root.find("{*}rect").get("fill")


def feed(repo):
    repo.paceline("report")
    parsed = feedparser.parse((repo.path / "site/feed.xml").read_bytes())
    assert (parsed.bozo, parsed.version) == (False, "atom10")
    return parsed


def test_links_are_absolute_and_an_entry_updates_when_it_is_accepted(repo):
    repo.write({"paceline.toml": 'url = "https://acme.example/perf"'})
    commits = [repo.commit(date=f"2026-01-{day:02}T00:00Z") for day in range(1, 13)]
    load(repo, rows([1] * 6 + [2] * 6, "a <b> & c", commits=commits))
    (entry,) = feed(repo).entries
    assert entry.title == "100% slower: a <b> & c"
    assert (repo.path / "site" / entry.link.removeprefix("https://acme.example/perf/")).exists()
    assert badge(repo)[0] == "performance: 1 regression"
    repo.paceline("accept", "--reason", "more exact")
    repo.commit(date="2026-02-01T00:00Z")
    (later,) = feed(repo).entries
    assert (later.id, later.published) == (entry.id, entry.published)
    assert later.updated.startswith("2026-02-01")
    assert "accepted: more exact" in later.summary


def test_the_badge_is_not_green_beside_an_unconfirmed_slowdown(folder):
    load(folder, rows([1] * 12))
    assert feed(folder).entries == []
    text, green = badge(folder)
    assert text == "performance: steady"
    load(folder, rows([None] * 12 + [2]))
    assert feed(folder).entries == []
    assert badge(folder)[0] == "performance: 1 unconfirmed"
    assert badge(folder)[1] != green
