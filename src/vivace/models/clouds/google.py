"""The route to Gemini and Claude on Vertex AI, which signs in with `google-auth`."""

import os
import warnings
from functools import partial
from typing import Any
from urllib.parse import quote

from msgspec import Struct

from vivace.core.messages import Json, encode_json
from vivace.models.clouds.sign_in import CloudRoute, SignIn, refusal, requests_roots
from vivace.models.endpoint import Cloud, Endpoint, issued_tokens
from vivace.models.route import Post

SCOPE = "https://www.googleapis.com/auth/cloud-platform"
ANTHROPIC_VERSION = "vertex-2023-10-16"
NO_PROJECT = "Vertex AI needs a project, and the credentials name none. Set GOOGLE_CLOUD_PROJECT."


class Access(Struct, frozen=True):
    headers: dict[str, str]
    project: str | None  # that of the credentials, if they have one


class GoogleSignIn(SignIn[Access]):
    title, extra, loggers = "Google Cloud", "vertex", ("google.auth", "google.oauth2")
    remedy = (
        "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS "
        "to a key file."
    )
    _found: tuple[Any, str | None] | None = None

    def fetch(self) -> Access:
        import requests
        from google.auth.transport.requests import Request

        with requests.Session() as session:
            # Given with each request, since variables would override the session's own.
            options: Json = {"proxies": self.proxies(), "verify": self.verify(requests_roots())}
            session.request = partial(session.request, **options)  # type: ignore[method-assign]
            request = Request(session)
            credentials, project = self._found = self._found or self._find(request)
            if not credentials.valid:  # it turns false some minutes before the token ends
                credentials.refresh(request)
        headers: dict[str, str] = {}
        credentials.apply(headers)
        issued_tokens.add(credentials.token)
        return Access(headers, project)

    def _find(self, request: Any) -> Any:
        import google.auth

        warnings.filterwarnings("ignore", module=r"google\.auth")
        options: Json = {
            "scopes": [SCOPE],
            "request": request,
            "quota_project_id": self.variables.get("GOOGLE_CLOUD_QUOTA_PROJECT"),
        }
        # The library reads only the real environment, and this may come from a `.env` file.
        if file := self.variables.get("GOOGLE_APPLICATION_CREDENTIALS"):
            load: Any = google.auth.load_credentials_from_file
            return load(os.path.expanduser(file), **options)
        return google.auth.default(**options)

    def forget(self) -> None:
        self._found = None

    def is_passing(self, error: Exception) -> bool:
        from google.auth.exceptions import TransportError

        return isinstance(error, TransportError) or getattr(error, "retryable", False)


class VertexRoute(CloudRoute[Access]):
    def __init__(self, endpoint: Endpoint, cloud: Cloud) -> None:
        super().__init__(endpoint, cloud, GoogleSignIn)

    async def post(self, path: str, headers: dict[str, str], body: Json) -> Post:
        project: str | None = self.cloud.project
        if self.sign_in:
            access = await self.sign_in.grant()
            headers, project = access.headers | headers, project or access.project
        publisher = "google"
        if self.endpoint.api == "anthropic":
            publisher, path = "anthropic", ":streamRawPredict" if body["stream"] else ":rawPredict"
            body = {"anthropic_version": ANTHROPIC_VERSION} | body
            del body["model"]
        return Post(self._model_path(project, publisher) + path, headers, encode_json(body))

    def _model_path(self, project: str | None, publisher: str) -> str:
        model = self.endpoint.model.removeprefix("models/")
        if not model.startswith(("projects/", "publishers/", "endpoints/")):
            named, _, model = model.rpartition("/")
            model = f"publishers/{named or publisher}/models/{model}"
        is_placed = model.startswith("projects/") or "/projects/" in self.endpoint.base_url
        if project and not is_placed:
            model = f"projects/{project}/locations/{self.cloud.region}/{model}"
        elif self.sign_in and not is_placed:  # a key stands for its project
            raise refusal(NO_PROJECT)
        return "/" + quote(model, safe="/@:")
