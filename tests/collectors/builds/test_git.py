import base64
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from paceline_collectors.builds.git import Git, GitError


@pytest.fixture
def server():
    """Refuses everything, and keeps each request's credentials."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            listening.seen.append(self.headers.get_all("Authorization", []))
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), Handler) as listening:
        listening.seen, listening.url = [], f"http://127.0.0.1:{listening.server_port}"
        threading.Thread(target=listening.serve_forever, daemon=True).start()
        yield listening
        listening.shutdown()


@pytest.mark.parametrize("is_own", [True, False])
def test_a_jobs_token_goes_to_its_own_server_alone_and_is_stored_nowhere(
    repo, server, monkeypatch, is_own
):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("GITHUB_TOKEN", "ghs_secret")
    monkeypatch.setenv("GITHUB_SERVER_URL", server.url if is_own else f"{server.url}/elsewhere")
    if is_own:
        repo.git("config", f"http.{server.url}/.extraheader", "AUTHORIZATION: left by the checkout")
    with pytest.raises(GitError):
        Git(repo.path).listed(f"{server.url}/acme/runtime", "HEAD")
    token = base64.b64encode(b"x-access-token:ghs_secret").decode()
    assert server.seen == [[f"basic {token}"] if is_own else []]
    assert token not in Git(repo.path)("config", "--list")


def test_trees_blobs_and_parents(repo):
    first = repo.commit({"a/b c/é.txt": "text", "top": ""})
    git = Git(repo.path / "a")
    assert git.parents(repo.commit()) == [first]
    (path, entry), *others = git.files("HEAD", "a").items()
    assert (path, git.read(entry.id), git.size(entry.id), others) == ("a/b c/é.txt", b"text", 4, [])
    assert (git.entry("HEAD", "a/none"), git.files("HEAD", "top")) == (None, {})


def test_a_hooks_variables_do_not_lead_to_its_repository(repo, folder, monkeypatch):
    commit = repo.commit({"a": ""})
    monkeypatch.setenv("GIT_DIR", str(folder.init().path / ".git"))
    assert (Git(repo.path).resolve("HEAD"), list(Git(repo.path).files("HEAD"))) == (commit, ["a"])
