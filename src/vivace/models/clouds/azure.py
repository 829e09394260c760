"""The route to Azure's OpenAI and Claude deployments, which signs in with `azure-identity`."""

from typing import Any
from urllib.parse import quote, unquote, urlsplit

from vivace.core.messages import Json, encode_json
from vivace.models.clouds.sign_in import CloudRoute, SignIn, requests_roots
from vivace.models.endpoint import Cloud, Endpoint, issued_tokens
from vivace.models.outgoing import bearer
from vivace.models.route import Post

SCOPE = "https://ai.azure.com/.default"
OLDER_SCOPE = "https://cognitiveservices.azure.com/.default"
SECRET_VARIABLES = ("AZURE_TENANT_ID", "AZURE_CLIENT_ID", "AZURE_CLIENT_SECRET")
JWT_START = "eyJ"


class EntraSignIn(SignIn[str]):
    title, extra, loggers = "Azure", "azure", ("azure", "msal")
    remedy = (
        "Set AZURE_OPENAI_API_KEY, run `az login`, or set AZURE_TENANT_ID, AZURE_CLIENT_ID and "
        "AZURE_CLIENT_SECRET."
    )
    scope = SCOPE
    _provider: Any = None

    def fetch(self) -> str:
        provider = self._provider = self._provider or self._find()
        token: str = provider()  # renews, if it is time
        issued_tokens.add(token)
        return token

    def _find(self) -> Any:
        from azure import identity

        options: Json = {
            "proxies": self.proxies(),
            "connection_verify": self.verify(requests_roots()),
            "authority": self.variables.get("AZURE_AUTHORITY_HOST"),
        }
        # The library reads only the real environment, and these may come from a `.env` file.
        tenant, client, secret = (self.variables.get(name) for name in SECRET_VARIABLES)
        credential = (
            identity.ClientSecretCredential(tenant, client, secret, **options)
            if tenant and client and secret
            else identity.DefaultAzureCredential(**options)
        )
        return identity.get_bearer_token_provider(credential, self.scope)

    def forget(self) -> None:
        self._provider = None


class OlderEntraSignIn(EntraSignIn):
    """Gets tokens for the URLs that have an `api-version`."""

    scope = OLDER_SCOPE


class AzureRoute(CloudRoute[str]):
    def __init__(self, endpoint: Endpoint, cloud: Cloud) -> None:
        self.root = urlsplit(endpoint.base_url).path
        self.is_older = not self.root.endswith("/v1")
        super().__init__(endpoint, cloud, OlderEntraSignIn if self.is_older else EntraSignIn)

    async def post(self, path: str, headers: dict[str, str], body: Json) -> Post:
        if self.root.endswith("/openai") and path == "/chat/completions":
            path = f"/deployments/{quote(self.endpoint.model, safe='')}{path}"
        base_url = ""
        if path == "/responses" and self.is_older and self.endpoint.api == "openai":
            # The server has asked for this API, which older versions lack.
            root, _, deployment = self.endpoint.base_url.partition("?")[0].partition(
                "/deployments/"
            )
            base_url, body = f"{root}/v1", body | {"model": unquote(deployment) or body["model"]}
        if self.sign_in:
            headers = headers | {"authorization": f"Bearer {await self.sign_in.grant()}"}
        elif self.endpoint.api_key:
            headers = self._with_key(headers)
        return Post(path, headers, encode_json(body), base_url=base_url)

    def _with_key(self, headers: dict[str, str]) -> dict[str, str]:
        """Moves the key to the header in which this URL takes it. The user's headers stay."""
        key = self.endpoint.api_key
        others = {
            name: value for name, value in headers.items() if value not in (key, f"Bearer {key}")
        }
        if key.startswith(JWT_START):  # an Entra token that the user got
            return bearer(self.endpoint) | others
        if self.endpoint.api == "anthropic":
            return {"x-api-key": key} | others
        return {"api-key": key} | others if self.is_older else headers
