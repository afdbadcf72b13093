"""The application: the API under /v1, and the page."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from redis.exceptions import RedisError
from starlette.requests import ClientDisconnect

from dashboard.export import export_routes
from dashboard.figures import figure_routes
from dashboard.guard import Guard
from dashboard.lists import list_routes
from dashboard.replies import SCHEMAS, refusal, reply
from dashboard.scoring import scoring_routes
from dashboard.shop import Shop
from dashboard.status import status_routes
from dashboard.submitting import submitting_routes
from models.serving import Served
from reviewpulse.errors import ReviewPulseError, ServiceError
from reviewpulse.settings import Settings
from reviewpulse.store.connection import connect, explained
from reviewpulse.store.keys import Keys


class _Application(FastAPI):
    def openapi(self) -> dict[str, Any]:
        document = super().openapi()
        components = document.setdefault("components", {})
        components.setdefault("schemas", {}).update(SCHEMAS)
        components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        return document | {"security": [{}, {"token": []}]}


def make_app(settings: Settings, served: Served) -> FastAPI:
    # FastAPI's own documentation pages load their scripts from another site.
    app = _Application(title="reviewpulse", version=version("reviewpulse"), docs_url=None, redoc_url=None)
    app.add_middleware(Guard, token=settings.token)
    shop = Shop(connect(settings.redis), Keys(settings.prefix))
    reads = (routes(shop) for routes in (figure_routes, list_routes, status_routes, export_routes))
    for routes in (*reads, scoring_routes(served), submitting_routes(settings)):
        app.include_router(routes, prefix="/v1")

    @app.get("/healthz")
    async def health() -> Response:
        """200 while the server runs. It asks nothing of Kafka or Redis."""
        return reply({"status": "ok", "model": served.model.version, "model_refused": bool(served.problem)})

    @app.exception_handler(RedisError)
    @app.exception_handler(ReviewPulseError)
    async def explain(_: Request, error: Exception) -> Response:
        try:
            with explained(settings.redis):
                raise error
        except ReviewPulseError as plain:
            return refusal(503 if isinstance(plain, ServiceError) else 422, str(plain))

    @app.exception_handler(RequestValidationError)
    async def explain_parameter(_: Request, error: RequestValidationError) -> Response:
        problem = error.errors()[0]
        return refusal(422, f"The parameter '{problem['loc'][-1]}' is wrong: {problem['msg']}.")

    @app.exception_handler(ClientDisconnect)
    async def let_go(*_: object) -> Response:
        return refusal(400, "The body was cut short.")

    page = StaticFiles(packages=[("dashboard", "static")])
    app.mount("/static", page)

    @app.get("/", include_in_schema=False)
    async def index(request: Request) -> Response:
        return await page.get_response("index.html", request.scope)

    return app
