"""The page's routes. Airflow checks no login or permission on a plugin's routes, so they do that themselves."""

from datetime import date
from functools import cache
from http import HTTPStatus
from typing import Annotated, Literal

from fastapi import FastAPI, Form, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from starlette.exceptions import HTTPException

from lakegate.airflow.assets import OPERATIONS, load_dag_id
from lakegate.airflow.page import _internals as server
from lakegate.airflow.page._internals import User
from lakegate.airflow.page.forms import form_token, run_id_of, seen_in_form
from lakegate.airflow.tasks.base import project_of
from lakegate.decisions.request import changed_meanwhile
from lakegate.errors import LakegateError, UsageError
from lakegate.ledger.delivery import Delivery, Outcome
from lakegate.overview import html
from lakegate.overview.model import BrokenFeed, FeedStatus
from lakegate.overview.reader import DAYS, Reader

_HEADERS = {
    "Content-Security-Policy": f"{html.POLICY}; frame-ancestors 'self'",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}

# The routes are plain functions, so they run in threads and never hold up the API server that tasks report to.
app = FastAPI(dependencies=[server.LOGIN_REQUIRED], openapi_url=None)


@app.get("/")
def overview(request: Request, user: User, days: Annotated[int, Query(ge=1, le=366)] = DAYS) -> Response:
    feeds = reader().project.feeds()
    dags = {name: load_dag_id(name) for name in feeds}
    allowed = server.readable_dags(user, dags.values())
    found = reader().overview({name: file for name, file in feeds.items() if dags[name] in allowed}, days)
    paused = server.paused_dags()
    shown = {"overview": found, "dags": dags, "paused": paused}
    refresh = any(feed.relisting for feed in found.readable)
    return _page(html.page("overview", "Feeds", _links(request), refresh=refresh, **shown))


@app.get("/feeds/{name}")
def feed(
    request: Request,
    user: User,
    name: str,
    outcome: Outcome | None = None,
    day: date | None = None,
    page: Annotated[int, Query(ge=0, le=1_000_000)] = 0,
    until: date | None = None,
) -> Response:
    chosen = html.Selection(outcome and outcome.value, day, page, until)
    dag = load_dag_id(name)
    return _page(html.feed_page(_feed(user, name), chosen, _links(request), dag, dag in server.paused_dags()))


@app.get("/feeds/{name}/deliveries/{id_}")
def delivery(request: Request, user: User, name: str, id_: str, run: str | None = None) -> Response:
    if not server.may_read_logs(user, load_dag_id(name)):  # a report has cell values, as the logs do
        raise HTTPException(403, f"To read its reports, you need permission to read the logs of {load_dag_id(name)}.")
    links = _links(request)
    # The run is read first, so that the ledger is at least as new as the run's state.
    operation = _operation(run, name, id_, links) if run else None
    status, found = _delivery(user, name, id_)
    token = form_token(user, name, found) if _may_act(user, name) else None  # without one, the page has no forms
    shown = {"feed": status, "delivery": found, "token": token, "operation": operation}
    return _page(html.page("delivery", found.path, links, refresh=bool(operation and operation.under_way), **shown))


@app.post("/feeds/{name}/deliveries/{id_}/{action}")
def act(
    request: Request,
    user: User,
    name: str,
    id_: str,
    action: Literal["release", "undo"],
    token: Annotated[str, Form()] = "",
    reason: Annotated[str, Form(max_length=1000)] = "",
    replace: Annotated[bool, Form()] = False,
    keep_both: Annotated[bool, Form()] = False,
    force: Annotated[bool, Form()] = False,
) -> Response:
    if not _may_act(user, name):
        raise HTTPException(403, f"You need permission to trigger both {load_dag_id(name)} and {OPERATIONS}.")
    if (seen := seen_in_form(token, user, name, id_)) is None:
        raise HTTPException(403, "This form is too old, or did not come from this page. Open the delivery again.")
    if not reason.strip():
        raise HTTPException(400, "Give a reason, which the ledger keeps.")
    params = {"feed": name, "action": action, "delivery": id_, "reason": reason.strip(), "seen": seen}
    params |= {"replace": replace, "keep_both": keep_both, "force": force}
    run_id = run_id_of(token, params)
    if not server.find_operation(run_id):  # else this is the second click of a double click
        _, found = _delivery(user, name, id_)
        if found.changed_in != seen:  # the run checks again, since the delivery may change while it is queued
            raise HTTPException(HTTPStatus.CONFLICT, changed_meanwhile(found))
        server.start_operation(run_id, user.get_name(), params)
    return RedirectResponse(_links(request).delivery(name, id_, run=run_id), HTTPStatus.SEE_OTHER)


@app.exception_handler(HTTPException)
def refuse(request: Request, error: HTTPException) -> Response:
    message = "Log in to Airflow first." if error.status_code == HTTPStatus.UNAUTHORIZED else error.detail
    status = HTTPStatus(error.status_code)
    return _page(html.page("refusal", status.phrase, _links(request), message=message), status)


@app.exception_handler(RequestValidationError)
def refuse_input(request: Request, error: RequestValidationError) -> Response:
    return refuse(request, HTTPException(400, "\n".join(f"{e['loc'][-1]}: {e['msg']}" for e in error.errors())))


@app.exception_handler(LakegateError)
@app.exception_handler(OSError)
def explain(request: Request, error: Exception) -> Response:
    return refuse(request, HTTPException(HTTPStatus.SERVICE_UNAVAILABLE, str(error)))


@cache
def reader() -> Reader:
    return Reader(project_of(f"{server.dags_folder()}/feeds.py"), keep_listings=True)


def _feed(user: User, name: str) -> FeedStatus | BrokenFeed:
    if not server.readable_dags(user, [load_dag_id(name)]):
        raise HTTPException(403, f"You need permission to read {load_dag_id(name)}.")
    if not (file := reader().project.feeds().get(name)):
        raise HTTPException(404, f"There is no feed '{name}'.")
    return reader().overview({name: file}).feeds[0]


def _delivery(user: User, name: str, id_: str) -> tuple[FeedStatus, Delivery]:
    status = _feed(user, name)
    if isinstance(status, BrokenFeed):
        raise LakegateError(status.error)
    try:
        return status, status.history.ledger.find(id_)
    except UsageError:
        raise HTTPException(404, f"{name} has no delivery '{id_}'.") from None


def _may_act(user: User, name: str) -> bool:
    return server.may_trigger(user, load_dag_id(name)) and server.may_trigger(user, OPERATIONS)


def _operation(run_id: str, name: str, id_: str, links: html.Addresses) -> html.Operation | None:
    """The run, if it is about this delivery."""
    run = server.find_operation(run_id)
    if not (run and run.conf and (run.conf.get("feed"), run.conf.get("delivery")) == (name, id_)):
        return None
    address, paused = links.dag(OPERATIONS, run_id), OPERATIONS in server.paused_dags()
    return html.Operation(run.conf.get("action"), run.state, run.run_after, run.conf.get("seen"), address, paused)


def _links(request: Request) -> html.Addresses:
    """The root has the path of Airflow's base URL before the page's own."""
    root = request.scope["root_path"]
    return html.Addresses(root, root.rpartition("/")[0])


def _page(text: str, status: int = HTTPStatus.OK) -> Response:
    return Response(text.encode(errors="backslashreplace"), status, _HEADERS, "text/html")
