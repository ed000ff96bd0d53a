"""The little of GitHub's REST API that Paceline uses."""

import http.client
import itertools
import json
import re
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar
from urllib.parse import urlencode

from paceline_collectors.errors import OperationError

COMMENT_MARKER = "<!-- paceline:comment -->"
_ACTIONS_LOGIN = "github-actions[bot]"
# A job can afford to wait minutes for a rate limit, not the hour that one may last.
_TRIES, _LONGEST_WAIT = 5, 300
# Seconds, as GitHub asks for when it names no time.
_RATE_LIMIT_WAIT = 60
_POSTS = 3
Result = TypeVar("Result")


class GitHubError(OperationError):
    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status

    @property
    def may_pass(self) -> bool:
        """Whether the server or the connection failed."""
        return not self.status or self.status >= 500


@dataclass
class GitHub:
    api: str
    repository: str
    token: str = field(repr=False)
    sleep: Callable[[float], None] = lambda seconds: time.sleep(seconds)

    def _call(self, method: str, url: str, body: Any = None) -> tuple[Any, str]:
        """The answer, and the URL of its next page."""
        request = urllib.request.Request(url, body and json.dumps(body).encode(), method=method)
        request.add_header("Accept", "application/vnd.github+json")
        request.add_header("Content-Type", "application/json")
        request.add_unredirected_header("Authorization", f"Bearer {self.token}")
        for attempt in range(_TRIES):
            try:
                with urllib.request.urlopen(request, timeout=60) as response:
                    following = re.search(
                        r'<([^>]+)>;\s*rel="next"', response.headers.get("link", "")
                    )
                    return json.load(response), following[1] if following else ""
            except urllib.error.HTTPError as error:
                text = error.read(2000).decode(errors="replace").replace(self.token, "***")
                wait = _patience(error, text, attempt, method)
                if wait is None:
                    raise GitHubError(f"GitHub answered {error.code}: {text}", error.code) from None
                if wait > _LONGEST_WAIT:
                    break
                self.sleep(wait)
            except (OSError, ValueError, http.client.HTTPException) as error:
                if method == "POST" or attempt + 1 == _TRIES:
                    cause = type(error).__name__
                    raise GitHubError(f"GitHub gave no usable answer: {cause}") from None
                self.sleep(2**attempt)
        raise GitHubError("GitHub is limiting or failing requests; try again later", 429)

    def get(self, path: str) -> dict[str, Any]:
        answer = self._call("GET", self._url(path))[0]
        return answer if isinstance(answer, dict) else {}

    def post(self, path: str) -> None:
        self._persistently(lambda: self._call("POST", self._url(path)))

    def _persistently(self, action: Callable[[], Result]) -> Result:
        """A POST that failed on the way back may have gone through, so `action` looks first."""
        for attempt in range(_POSTS - 1):
            try:
                return action()
            except GitHubError as error:
                if not error.may_pass:
                    raise
                self.sleep(2**attempt)
        return action()

    def _url(self, path: str) -> str:
        return f"{self.api}/repos/{self.repository}/{path}".rstrip("/")

    def _all(self, path: str, **query: str) -> Iterator[dict[str, Any]]:
        url = f"{self._url(path)}?{urlencode({**query, 'per_page': 100})}"
        while url.startswith(f"{self.api}/"):  # the token goes nowhere else
            page, url = self._call("GET", url)
            yield from page

    @cached_property
    def _login(self) -> str:
        try:
            return str(self._call("GET", f"{self.api}/user")[0]["login"])
        except GitHubError as error:
            if error.status in (403, 404):  # a workflow's token has no user to ask about
                return _ACTIONS_LOGIN
            raise

    def _is_ours(self, item: dict[str, Any], marker: str) -> bool:
        return (item.get("body") or "").startswith(marker) and (item.get("user") or {}).get(
            "login"
        ) == self._login

    def comment(self, number: int, text: str, *, only_update: bool) -> str:
        """Returns what it did."""
        return self._persistently(lambda: self._comment(number, text, only_update))

    def _comment(self, number: int, text: str, only_update: bool) -> str:
        body = {"body": f"{COMMENT_MARKER}\n{text}"}
        comments = self._all(f"issues/{number}/comments")
        if ours := next((c for c in comments if self._is_ours(c, COMMENT_MARKER)), None):
            self._call("PATCH", self._url(f"issues/comments/{int(ours['id'])}"), body)
            return "Updated the comment"
        if only_update:
            return "Nothing to say"
        self._call("POST", self._url(f"issues/{number}/comments"), body)
        return "Posted a comment"

    def pull_request(self, repository: str, branch: str, commit: str) -> int | None:
        """The open pull request whose head is this commit of this branch, if there is just one."""
        owner = repository.partition("/")[0]
        numbers = [
            int(pull["number"])
            for pull in self._all("pulls", state="open", head=f"{owner}:{branch}")
            if (pull["head"]["sha"], (pull["head"].get("repo") or {}).get("full_name"))
            == (commit, repository)
        ]
        return numbers[0] if len(numbers) == 1 else None

    def open_issue(self, keys: Sequence[str], title: str, text: str) -> bool:
        """Returns False if there is one for any of these keys already, open or closed."""
        markers = [f"<!-- paceline:finding:{key} -->" for key in keys]
        body, tries = {"title": title[:250], "body": f"{markers[0]}\n{text}"}, itertools.count()

        def attempt() -> bool:
            is_retry = bool(next(tries))
            issues = self._all("issues", state="all", creator=self._login)
            if any(self._is_ours(issue, marker) for issue in issues for marker in markers):
                return is_retry
            self._call("POST", self._url("issues"), body)
            return True

        return self._persistently(attempt)


def _patience(error: urllib.error.HTTPError, text: str, attempt: int, method: str) -> float | None:
    """Seconds to wait before trying again; None if that would not help."""
    headers = error.headers
    if error.code in (403, 429):
        if headers.get("retry-after", "").isdigit():
            return int(headers["retry-after"])
        if (
            headers.get("x-ratelimit-remaining") == "0"
            and headers.get("x-ratelimit-reset", "").isdigit()
        ):
            return max(1, int(headers["x-ratelimit-reset"]) - time.time())
        # GitHub documents no sign of a secondary limit but its message.
        if error.code == 429 or "rate limit" in text.lower():
            return _RATE_LIMIT_WAIT
    return 2**attempt if error.code >= 500 and method != "POST" else None
