"""A client for `rsagent --api`, with nothing but the standard library.

    from rsagent_client import Client

    print(Client().ask("What does src/main.rs do?"))

As a program: `python3 rsagent_client.py "Add a test"`, which asks on the terminal before each action.
"""

from __future__ import annotations

import argparse
import http.client
import json
import os
import secrets
import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

DEFAULT_URL = "http://localhost:5050"


class AgentError(Exception):
    """The server refused a request or went away, or the task ended without an answer."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Event:
    """One frame of a task's stream. `rsagent --doc api` lists the types and their data."""

    id: int
    type: str
    data: Any
    answer: str = ""


@dataclass(frozen=True)
class Confirmation:
    """An action that waits for a yes or a no."""

    id: str
    tool: str
    summary: str
    diff: str


@dataclass(frozen=True)
class Client:
    """`timeout` is how many seconds the server may stay silent; a running task never is for long."""

    base_url: str = DEFAULT_URL
    api_key: str | None = None
    timeout: float = 600

    def __repr__(self) -> str:
        return f"Client({self.base_url!r})"

    def ask(
        self,
        prompt: str,
        *,
        image: str | Path | None = None,
        session: str = "",
        confirm: bool | Callable[[Confirmation], bool] = False,
        on_event: Callable[[Event], object] | None = None,
    ) -> str:
        """Run a task and return its answer.

        `confirm` answers every confirmation, or is a function that decides each. If a callback
        raises, or on Ctrl-C, the task is cancelled.
        """
        is_running = False
        try:
            with closing(self.stream(prompt, image=image, session=session)) as events:
                for event in events:
                    is_running = event.type not in ("done", "error")
                    if on_event:
                        on_event(event)
                    if event.type == "confirm":
                        data = event.data
                        question = Confirmation(data["id"], data["tool"], data["summary"], data["diff"])
                        self.confirm(confirm(question) if callable(confirm) else confirm, question.id)
                    elif event.type == "error":
                        raise AgentError(event.data)
                    elif event.type == "done":
                        return event.answer
            raise AgentError("The stream closed before the task ended.")
        finally:
            if is_running:
                with suppress(AgentError):
                    self.cancel(session)

    def stream(
        self, prompt: str, *, image: str | Path | None = None, session: str = ""
    ) -> Generator[Event, None, None]:
        """Start a task and yield its events. The task goes on if the caller stops reading."""
        fields = {"prompt": prompt.encode(), "session": session.encode()}
        if image is not None:
            fields["image"] = Path(image).read_bytes()
        with self._request("POST", "chat", {}, *_form(fields)) as response:
            for line in response:
                if line.startswith(b"data:") and line.endswith(b"\n"):
                    frame = json.loads(line.removeprefix(b"data:"))
                    yield Event(frame["id"], frame["type"], frame["data"], frame.get("answer", ""))

    def confirm(self, approve: bool, confirmation_id: str | None = None) -> bool:
        """Answer the confirmation that waits. False if there is none, or its time has run out."""
        return self._command("confirm", {"id": confirmation_id}, b"true" if approve is True else b"false")

    def cancel(self, session: str | None = None) -> bool:
        """Stop the running task, or only that session's. False if there is none."""
        return self._command("cancel", {"session": session}, b"")

    def skills(self) -> list[dict[str, str]]:
        """Each skill's name, version, description and file."""
        return list(self._get("skills", {}))

    def history(self, session: str = "") -> list[dict[str, str]]:
        """The conversation's messages, each with a role and a content."""
        return list(self._get("history", {"session": session})["messages"])

    def health(self) -> dict[str, Any]:
        """The server's version and folder, and whether it is busy."""
        return dict(self._get("health", {}))

    def _get(self, route: str, query: dict[str, str | None]) -> Any:
        with self._request("GET", route, query) as response:
            return json.load(response)

    def _command(self, route: str, query: dict[str, str | None], body: bytes) -> bool:
        try:
            with self._request("POST", route, query, body):
                return True
        except AgentError as error:
            if error.status == http.client.CONFLICT:
                return False
            raise

    @contextmanager
    def _request(
        self,
        method: str,
        route: str,
        query: dict[str, str | None],
        body: bytes | None = None,
        content_type: str = "text/plain",
    ) -> Iterator[http.client.HTTPResponse]:
        # Unlike urllib, http.client takes no proxy or redirect that could carry the key elsewhere.
        url = urlsplit(self.base_url if "://" in self.base_url else f"http://{self.base_url}")
        connect = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
        given = {name: value for name, value in query.items() if value is not None}
        target = f"{url.path.rstrip('/')}/api/{route}?{urlencode(given)}"
        headers = {"Content-Type": content_type}
        if self.api_key:
            headers["Authorization"] = f"Bearer {self.api_key}"
        try:
            with closing(connect(url.netloc, timeout=self.timeout)) as connection:
                connection.request(method, target, body, headers)
                with connection.getresponse() as response:
                    if response.status != http.client.OK:
                        raise AgentError(response.read().decode(errors="replace"), response.status)
                    yield response
        except (OSError, http.client.HTTPException) as error:
            raise AgentError(f"No answer from {self.base_url} ({error}). Is rsagent running?") from error


def _form(fields: dict[str, bytes]) -> tuple[bytes, str]:
    boundary = secrets.token_hex(16)
    body = b""
    for name, content in fields.items():
        filename = '; filename="image"' if name == "image" else ""
        body += f'--{boundary}\r\nContent-Disposition: form-data; name="{name}"{filename}\r\n\r\n'.encode()
        body += content + b"\r\n"
    return body + f"--{boundary}--\r\n".encode(), f"multipart/form-data; boundary={boundary}"


def _ask_on_terminal(question: Confirmation) -> bool:
    sys.stderr.write(f"{question.summary}\n{question.diff}Allow {question.tool}? [y/N] ")
    sys.stderr.flush()
    return sys.stdin.isatty() and sys.stdin.readline().strip().lower() in ("y", "yes")


def main() -> int:
    """Run one task from the command line. The key comes from RSAGENT_API_KEY."""
    parser = argparse.ArgumentParser(description="Give one task to `rsagent --api`.")
    parser.add_argument("prompt")
    parser.add_argument("--url", default=DEFAULT_URL)
    parser.add_argument("--image")
    parser.add_argument("--session", default="")
    parser.add_argument("--yes", action="store_true", help="approve every action")
    options = parser.parse_args()
    client = Client(options.url, os.environ.get("RSAGENT_API_KEY"))
    confirm = options.yes or _ask_on_terminal
    try:
        print(client.ask(options.prompt, image=options.image, session=options.session, confirm=confirm))
    except (AgentError, OSError) as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
