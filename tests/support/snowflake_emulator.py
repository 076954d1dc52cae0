"""Starts fakesnow's server on a port, in .venv-warehouses."""

import sys
from importlib import import_module

import uvicorn

server = import_module("fakesnow.server")  # the package has a function of that name


class FullResponse(server.JSONResponse):
    """With the parts of a login's answer that the connector needs from its release 5."""

    def render(self, content):
        if "token" in (data := content.get("data") or {}):
            data |= {"masterToken": data["token"], "sessionId": 1}
        return super().render(content)


if __name__ == "__main__":
    server.JSONResponse = FullResponse
    uvicorn.run(server.app, host="127.0.0.1", port=int(sys.argv[1]))
