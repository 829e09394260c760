"""The route to Amazon Bedrock, which signs requests and reads event streams with `botocore`."""

import base64
import json
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, urlsplit

from msgspec.structs import replace

from vivace.core.errors import ModelError
from vivace.core.messages import Json, encode_json
from vivace.models.clouds.sign_in import CloudRoute, SignIn
from vivace.models.endpoint import Cloud, Endpoint, issued_tokens
from vivace.models.failures import TransientError, failure
from vivace.models.outgoing import bearer
from vivace.models.route import Post

ANTHROPIC_VERSION = "bedrock-2023-05-31"
# The library reads only the real environment, and these may come from a `.env` file.
SESSION_VARIABLES = {
    "AWS_CONFIG_FILE": "config_file",
    "AWS_SHARED_CREDENTIALS_FILE": "credentials_file",
    "AWS_PROFILE": "profile",
}
# The HTTP status of each error that can come as a frame. Any other is the server's fault.
STATUSES = {
    "validationException": 400,
    "modelTimeoutException": 408,
    "throttlingException": 429,
    "serviceUnavailableException": 503,
}


class AwsSignIn(SignIn[Any]):
    title, extra, loggers = "AWS", "bedrock", ("botocore",)
    remedy = (
        "Run `aws sso login` or `aws configure`, or set AWS_PROFILE or AWS_BEARER_TOKEN_BEDROCK."
    )
    _credentials: Any = None

    def fetch(self) -> Any:
        import botocore.auth  # noqa: F401  (so that the event loop finds it loaded)

        credentials = self._credentials = self._credentials or self._find()
        frozen = credentials.get_frozen_credentials()  # renews, if it is time
        issued_tokens.update(filter(None, (frozen.secret_key, frozen.token)))
        return frozen

    def _find(self) -> Any:
        from botocore.config import Config
        from botocore.credentials import EnvProvider
        from botocore.exceptions import NoCredentialsError
        from botocore.httpsession import get_cert_path
        from botocore.session import Session

        if credentials := EnvProvider(self.variables).load():
            return credentials
        session = Session()
        for variable, name in SESSION_VARIABLES.items():
            if value := self.variables.get(variable):
                session.set_config_variable(name, value)
        # For the requests that the library makes to assume a role or to use an SSO token.
        session.set_default_client_config(Config(proxies=self.proxies() or None))
        roots = session.get_config_variable("ca_bundle") or get_cert_path(True)
        if isinstance(verify := self.verify(roots), str):
            session.set_config_variable("ca_bundle", verify)
        if not (credentials := session.get_credentials()):
            raise NoCredentialsError
        return credentials

    def forget(self) -> None:
        self._credentials = None

    def is_passing(self, error: Exception) -> bool:
        from botocore import exceptions

        return isinstance(error, exceptions.ConnectionError | exceptions.HTTPClientError)


class BedrockRoute(CloudRoute[Any]):
    def __init__(self, endpoint: Endpoint, cloud: Cloud) -> None:
        super().__init__(endpoint, cloud, AwsSignIn)
        has_own_path = urlsplit(endpoint.base_url).path.endswith("/v1")
        self.is_invoked = endpoint.api == "anthropic" and not has_own_path

    async def post(self, path: str, headers: dict[str, str], body: Json) -> Post:
        headers = bearer(self.endpoint) | headers
        if self.endpoint.api_key:
            headers.pop("x-api-key", None)
        if self.is_invoked:
            await AwsSignIn.shared(self.cloud, self.endpoint.network).load("botocore.eventstream")
            post = self._invocation(headers, body)
        else:
            post = Post(path, headers, encode_json(body))
        return self._signed(post, await self.sign_in.grant()) if self.sign_in else post

    def _invocation(self, headers: dict[str, str], body: Json) -> Post:
        """Turns a Messages request into one for the runtime's InvokeModel operations."""
        body = {"anthropic_version": ANTHROPIC_VERSION} | body
        model = quote(body.pop("model"), safe=":")
        operation = "invoke-with-response-stream" if body.pop("stream") else "invoke"
        if betas := headers.pop("anthropic-beta", "").replace(",", " ").split():
            body["anthropic_beta"] = [*body.get("anthropic_beta", ()), *betas]
        return Post(f"/model/{model}/{operation}", headers, encode_json(body), FrameParser)

    def _signed(self, post: Post, credentials: Any) -> Post:
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest

        request = AWSRequest("POST", self.endpoint.url(post.path), post.headers, post.body)
        service = "bedrock" if self.cloud.is_runtime else "bedrock-mantle"
        SigV4Auth(credentials, service, self.cloud.region).add_auth(request)
        return replace(post, headers={k.lower(): v for k, v in request.headers.items()})


class FrameParser:
    """Parses AWS's binary event stream into the Messages events that its frames hold."""

    def __init__(self) -> None:
        from botocore.eventstream import EventStreamBuffer

        self._frames = EventStreamBuffer()

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        from botocore.eventstream import ParserError

        self._frames.add_data(chunk)
        try:
            for frame in self._frames:
                if frame.headers.get(":message-type") != "event":
                    raise _error_in(frame.headers, frame.payload)
                if frame.headers.get(":event-type") == "chunk":
                    yield base64.b64decode(json.loads(frame.payload)["bytes"])
        except (ParserError, ValueError, KeyError, TypeError) as error:
            raise TransientError(f"The server sent a frame that cannot be read: {error}.") from None


def _error_in(headers: Json, payload: bytes) -> ModelError:
    kind = headers.get(":exception-type") or headers.get(":error-code", "")
    said = payload.decode(errors="replace") or headers.get(":error-message", kind)
    return failure(str(said), STATUSES.get(kind, 500))
