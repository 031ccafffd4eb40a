"""Signing in through an OpenID Connect provider, and its settings."""

import re
from datetime import timedelta
from urllib.parse import urlsplit

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from loadstone.runtime.errors import LoadstoneError
from loadstone.service.accounts import openid, provider, sign_on, tokens
from loadstone.service.accounts.provider import Provider, ProviderForm
from loadstone.service.api_models import ResponseModel
from loadstone.service.errors import NotFoundError, NotSignedInError
from loadstone.web.dependencies import Admin, CurrentInstallation
from loadstone.web.routes.account import SIGN_ON_ERROR, set_session_cookie

router = APIRouter()
# A cookie for each attempt, so that two tabs can sign on at once.
_ATTEMPT, _ATTEMPT_PATH = "loadstone_sign_on_", f"/{provider.CALLBACK}"
_ATTEMPT_LIFETIME = timedelta(minutes=15)


class SignOn(ResponseModel):
    provider: Provider | None
    has_secret: bool
    # To register with the provider.
    redirect_uri: str
    revision: str


@router.get("/sign-on")
def get_sign_on(installation: CurrentInstallation, user: Admin) -> SignOn:
    with installation.store.transaction() as db:
        saved = provider.get(db, installation.vault)
        return SignOn(
            provider=saved,
            has_secret=bool(saved and saved.client_secret),
            redirect_uri=provider.redirect_uri(db),
            revision=provider.revision(db),
        )


@router.put("/sign-on")
def set_sign_on(body: ProviderForm, installation: CurrentInstallation, user: Admin) -> SignOn:
    """Nothing is saved unless a provider answers at the issuer."""
    wanted = openid.discovered(provider.from_form(body, get_sign_on(installation, user).provider))
    with installation.store.transaction() as db:
        provider.save(db, installation.vault, user.name, wanted, body.based_on)
    return get_sign_on(installation, user)


@router.delete("/sign-on")
def turn_off_sign_on(installation: CurrentInstallation, user: Admin, based_on: str | None = None) -> None:
    """With `based_on`, only if the settings still have that revision."""
    with installation.store.transaction() as db:
        provider.remove(db, user.name, based_on)


@router.get("/sign-on/start", status_code=303, response_class=RedirectResponse)
def start_sign_on(
    request: Request, installation: CurrentInstallation, next: str = "/", is_redirected: bool = False
) -> Response:
    """For a browser. It comes back signed in, at the console's page `next`."""
    page = next if re.fullmatch(r"/(?![/\\])[!-~]{0,1000}", next) else "/"
    try:
        saved, redirect_uri = _provider(installation)
        public = urlsplit(redirect_uri)
        if request.url.hostname != public.hostname and not is_redirected:
            # The cookie must be set for the host that the provider sends the browser back to.
            start = request.url.replace(scheme=public.scheme, netloc=public.netloc)
            return RedirectResponse(start.include_query_params(is_redirected=True), 303)
        url, attempt = openid.begin(saved, redirect_uri)
    except LoadstoneError as error:
        return _failed(installation, error, page)
    response = RedirectResponse(url, 303)
    response.set_cookie(
        _ATTEMPT + tokens.hashed(attempt["state"])[:12],
        installation.vault.seal(attempt | {"next": page}),
        max_age=int(_ATTEMPT_LIFETIME.total_seconds()),
        path=_ATTEMPT_PATH,
        secure=public.scheme == "https",
        httponly=True,
        # A strict cookie would not come back with the provider's redirect.
        samesite="lax",
    )
    return response


@router.get("/sign-on/callback", status_code=303, response_class=RedirectResponse)
def finish_sign_on(request: Request, installation: CurrentInstallation, state: str = "") -> Response:
    """Where the provider sends the browser back to."""
    cookie, attempt = _ATTEMPT + tokens.hashed(state)[:12], {"next": "/"}
    try:
        if not (opened := installation.vault.open_recent(request.cookies.get(cookie, ""), _ATTEMPT_LIFETIME)):
            raise NotSignedInError("The sign-on took too long, or was begun in another browser. Try again.")
        attempt, (saved, _) = opened, _provider(installation)
        identity = openid.finish(saved, attempt, request.query_params)
        with installation.store.transaction() as db:
            token = tokens.new_session(db, sign_on.account_for(db, saved, identity), tokens.SIGN_ON_LIFETIME)
        response: Response = RedirectResponse(attempt["next"], 303)
        set_session_cookie(request, response, token, tokens.SIGN_ON_LIFETIME)
    except LoadstoneError as error:
        response = _failed(installation, error, attempt["next"])
    response.delete_cookie(cookie, _ATTEMPT_PATH)
    return response


def _provider(installation: CurrentInstallation) -> tuple[Provider, str]:
    with installation.store.transaction() as db:
        if not (saved := provider.get(db, installation.vault)):
            raise NotFoundError("Sign-on has not been set up. Sign in with a password.")
        return saved, provider.redirect_uri(db)


def _failed(installation: CurrentInstallation, error: LoadstoneError, page: str) -> Response:
    """The sign-in page shows the message. It travels sealed, so that no link can put words on that page."""
    response = RedirectResponse(page, 303)
    sealed = installation.vault.seal({"message": error.message[:1000]})
    response.set_cookie(SIGN_ON_ERROR, sealed, max_age=60, path="/api/session", httponly=True, samesite="strict")
    return response
