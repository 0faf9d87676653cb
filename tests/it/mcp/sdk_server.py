"""A server on the official Python SDK, over Streamable HTTP. It prints its port once it listens."""

import socket
import sys

import uvicorn
from mcp.server.mcpserver import MCPServer
from pydantic import BaseModel

server = MCPServer("kitchen")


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


listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
application = server.streamable_http_app(json_response="json" in sys.argv)
uvicorn.Server(uvicorn.Config(application, log_level="error")).run([listener])
