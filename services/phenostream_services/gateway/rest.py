"""The HTTP server: REST behind tokens and size limits, and the two pages."""

import logging
import socket
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from importlib.resources import files

import anyio.to_thread
import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.concurrency import run_in_threadpool

import phenostream
from phenostream.data.errors import InputError
from phenostream_services.clinical.api import Clinic
from phenostream_services.gateway import clinical_routes, direct_routes
from phenostream_services.gateway.api import MOST_SHEET_BYTES, Gateway
from phenostream_services.gateway.direct import DirectCalls
from phenostream_services.gateway.routes import build_router
from phenostream_services.platform import observability
from phenostream_services.platform.access import Tokens
from phenostream_services.platform.config import MOST_CALL_BYTES, Config
from phenostream_services.platform.faults import Invalid, Unauthenticated
from phenostream_services.platform.pieces import check_size
from phenostream_services.platform.rpc import MOST_CALLS, refuse
from phenostream_services.platform.service import Service

log = logging.getLogger(__name__)
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_ASSETS = {
    "/": (__package__, "runs.html", "text/html"),
    "/runs.js": (__package__, "runs.js", "text/javascript"),
    "/identify": (__package__, "identify.html", "text/html"),
    "/identify.js": (__package__, "identify.js", "text/javascript"),
    "/elements.js": ("phenostream.report", "elements.js", "text/javascript"),
    "/plate.js": ("phenostream.report", "plate.js", "text/javascript"),
    "/style.css": ("phenostream.report", "style.css", "text/css"),
}
_SMALL_BODY_BYTES = 2**20
_MOST_CAUSES = 5


def _body_limit(config: Config, path: str, is_form: bool) -> int:
    """In bytes, besides the `_SMALL_BODY_BYTES` that any request may have."""
    if not is_form:
        return min(direct_routes.MOST_JSON_BYTES, config.max_call_bytes) if path in direct_routes.FEATURE_PATHS else 0
    if path in direct_routes.IMAGE_PATHS:
        return config.max_call_bytes
    uploads = {"fields": config.max_field_bytes, "models": config.max_model_bytes, "identify": MOST_CALL_BYTES}
    return uploads.get(path.rpartition("/")[2], MOST_SHEET_BYTES)


@asynccontextmanager
async def _with_enough_threads(app: FastAPI) -> AsyncIterator[None]:
    """Direct calls that wait for a stage would hold most of the usual 40."""
    anyio.to_thread.current_default_thread_limiter().total_tokens = MOST_CALLS
    yield


def build_app(config: Config, gateway: Gateway, clinic: Clinic, direct: DirectCalls, tokens: Tokens) -> FastAPI:
    # The interactive pages would load scripts from another site.
    app = FastAPI(
        title="Phenostream",
        version=phenostream.__version__,
        docs_url=None,
        redoc_url=None,
        lifespan=_with_enough_threads,
    )
    app.include_router(build_router(gateway))
    app.include_router(clinical_routes.build_router(clinic))
    app.include_router(direct_routes.build_router(direct))

    @app.middleware("http")
    async def guard(request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
        """The token and the length are checked before any of the body is read."""
        try:
            if (path := request.scope["path"]) not in _ASSETS and path != app.openapi_url:
                request.state.caller = await run_in_threadpool(tokens.caller, request.headers.get("authorization", ""))
            if "transfer-encoding" in request.headers:
                raise Invalid("send a Content-Length")
            is_form = request.headers.get("content-type", "").startswith("multipart/form-data")
            limit = _body_limit(config, path, is_form) + _SMALL_BODY_BYTES
            check_size(int(request.headers.get("content-length", 0)), limit)
            response = await proceed(request)
            observability.REQUESTS.labels(
                _method(request), "OK" if response.status_code < 400 else "INVALID_ARGUMENT"
            ).inc()
        except Exception as error:
            refusal = refuse(_method(request), error)
            response = JSONResponse({"detail": str(refusal)}, refusal.status)
            if refusal.retry_seconds:
                response.headers["Retry-After"] = str(refusal.retry_seconds)
            if isinstance(refusal, Unauthenticated):
                response.headers["WWW-Authenticate"] = "Bearer"
        response.headers.update(_HEADERS)
        return response

    @app.exception_handler(RequestValidationError)
    def invalid(request: Request, error: RequestValidationError) -> Response:
        errors = error.errors()
        causes = [f"{'.'.join(map(str, each['loc'][1:]))[:100]}: {each['msg']}" for each in errors[:_MOST_CAUSES]]
        if len(errors) > _MOST_CAUSES:
            causes.append(f"and {len(errors) - _MOST_CAUSES:,} more")
        return JSONResponse({"detail": "; ".join(causes)}, 422)

    def asset(request: Request) -> Response:
        package, name, kind = _ASSETS[request.scope["path"]]
        return Response((files(package) / "assets" / name).read_bytes(), media_type=kind)

    for path in _ASSETS:
        app.add_route(path, asset)
    return app


def _method(request: Request) -> str:
    return str(getattr(request.scope.get("route"), "name", "http"))


def mount(service: Service, app: FastAPI) -> None:
    config = service.config
    try:
        family = socket.AF_INET6 if ":" in config.host else socket.AF_INET
        listener = service.closing.enter_context(socket.create_server((config.host, config.http_port), family=family))
    except OSError as error:
        raise InputError(f"cannot listen on port {config.http_port}; set PHENOSTREAM_HTTP_PORT ({error})") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server = uvicorn.Server(
        uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            limit_concurrency=512,
            timeout_graceful_shutdown=10,
            ssl_certfile=config.tls_cert,
            ssl_keyfile=config.tls_key,
        )
    )

    def stop_with_the_service() -> None:
        service.stop.wait()
        server.should_exit = True

    def serve() -> None:
        threading.Thread(target=stop_with_the_service, daemon=True).start()
        log.info(
            "REST and the page of runs on %s://%s:%d",
            "https" if config.tls_cert else "http",
            *listener.getsockname()[:2],
        )
        server.run([listener])

    service.in_background(serve)
