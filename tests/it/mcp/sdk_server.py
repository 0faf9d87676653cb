"""A server on the official Python SDK, over Streamable HTTP. It prints its port once it listens."""

import socket
import sys

import uvicorn
from mcp.server.mcpserver import MCPServer
from pydantic import BaseModel
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

server = MCPServer("kitchen", log_level="CRITICAL")


class Order(BaseModel):
    dish: str
    portions: int | None = None


@server.tool()
def cook(order: Order) -> dict[str, int]:
    """Cook an order."""
    return {order.dish: 250 * (order.portions or 1)}


@server.resource("menu://today")
def menu() -> str:
    return "leek soup"


@server.prompt()
def recipe(dish: str) -> str:
    return f"Write a recipe for {dish}."


application = server.streamable_http_app(json_response="json" in sys.argv)


async def stateless_only(scope: Scope, receive: Receive, send: Send) -> None:
    """The SDK speaks every revision; this leaves it only the newest."""
    is_old = scope["type"] == "http" and (b"mcp-protocol-version", b"2026-07-28") not in scope["headers"]
    await (Response(status_code=400) if is_old else application)(scope, receive, send)


listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
served = stateless_only if "stateless" in sys.argv else application
uvicorn.Server(uvicorn.Config(served, log_level="error")).run([listener])
