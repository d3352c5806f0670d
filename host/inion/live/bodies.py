"""What the API adds to FastAPI's handling of a request: it names the fields that went unused, and words refusals."""

import json
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException

from inion.errors import InionError

REFUSALS = (HTTPException, RequestValidationError, InionError)


class JsonRoute(APIRoute):
    """A route whose reply lists, as `unused_fields`, the fields of the body that its model does not have."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_and_name_unused(request: Request) -> Response:
            response = await handle(request)
            if self.body_field is None or not await request.body():
                return response
            body, _ = self.body_field.validate(await request.json())
            if body is None or not body.model_extra:
                return response
            return JSONResponse(json.loads(bytes(response.body)) | {"unused_fields": list(body.model_extra)})

        return handle_and_name_unused


async def refuse(_: Request, error: Exception) -> Response:
    """Answer any of REFUSALS with `{"error": "..."}`."""
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return JSONResponse({"error": f"{'.'.join(map(str, first['loc']))}: {first['msg']}"}, 400)
    conflict = isinstance(error, InionError) and error.reason != "bad_input"
    return JSONResponse({"error": str(error)}, 409 if conflict else 400)
