"""Turns a chosen server and model into the settings to save."""

import re

from msgspec import Struct
from msgspec.structs import replace

from vivace.commands.first_run.steps import Setup
from vivace.config import places
from vivace.config.schema import GenerationConfig
from vivace.core.messages import Json
from vivace.models.endpoint import AuthType, public_url
from vivace.providers.selection import ModelChoice, find_endpoint
from vivace.providers.table import AUTH_TYPES
from vivace.runtime.options import Options, config_for
from vivace.workspace.reading import read_object


class NewServer(Struct, frozen=True):
    """A server that is saved as a `modelProviders` entry.

    An entry is used because another server's OPENAI_API_KEY or OPENAI_BASE_URL cannot override it.
    """

    options: Options
    api: AuthType
    url: str
    typed_key: str = ""
    key_variable: str = ""  # the entry refers to it, so that its value stays out of the file

    def setup(self, model: str, generation: Json) -> Setup:
        entry: Json = {"id": model, "baseUrl": self.url}
        env = {}
        if self.typed_key:
            server = re.sub(r"[^A-Z0-9]+", "_", public_url(self.url).split("/")[2].upper())
            entry["envKey"] = f"VIVACE_{server}_API_KEY"
            env[entry["envKey"]] = self.typed_key
        elif self.key_variable:
            entry["envKey"] = self.key_variable
        providers = _providers_with(self.api, entry, generation)
        trial = {"modelProviders": providers, "env": env, "model": {"baseUrl": self.url}}
        config = config_for(replace(self.options, settings=self.options.settings | trial))
        choice = ModelChoice(model, auth_type=self.api, is_insecure=self.options.choice.is_insecure)
        settings = {
            **{f"env.{name}": value for name, value in env.items()},
            "modelProviders": providers,
            **_selection(self.options, self.api, model),
            "model.baseUrl": self.url,
        }
        return Setup(find_endpoint(config, choice), settings)


class KnownServer(Struct, frozen=True):
    """A server that variables or settings already name, so that only the model is saved.

    No entry refers to a variable such as OPENAI_API_KEY, which may later hold another's key.
    """

    options: Options
    auth_type: AuthType | None = None  # None: the one that applies now

    def setup(self, model: str, generation: Json) -> Setup:
        config, given = config_for(self.options), self.options.choice
        choice = replace(given, model=model, auth_type=self.auth_type or given.auth_type)
        endpoint = find_endpoint(config, choice)
        # An entry would not inherit the user's own generationConfig.
        is_bare = config.settings.model.generation_config == GenerationConfig()
        if generation and is_bare and not (given.api_key or given.base_url or endpoint.cloud):
            api = self.auth_type or endpoint.auth_type or endpoint.api
            listed = NewServer(self.options, api, endpoint.base_url).setup(model, generation)
            if listed.endpoint.api_key == endpoint.api_key:
                return listed
        return Setup(endpoint, _selection(self.options, self.auth_type, model))


Server = NewServer | KnownServer


def _selection(options: Options, api: AuthType | None, model: str) -> Json:
    """Returns the settings that select a model."""
    if not api:
        return {"model.name": model}
    auth = config_for(options).settings.security.auth
    selected = auth.selected_type or "openai"
    if selected != api and selected in AUTH_TYPES and (auth.base_url or auth.api_key):
        return {"model.name": f"{api}:{model}"}  # that URL and key must stay with their own type
    return {"security.auth.selectedType": api, "model.name": model}


def _providers_with(api: AuthType, entry: Json, generation: Json) -> Json:
    """Returns `modelProviders` with the entry added, or merged into the one that it repeats.

    Vivace's list replaces Qwen Code's, so it starts as a copy of that list.
    """
    files = (read_object(folder / places.SETTINGS) for folder in reversed(places.user_folders()))
    written: Json = next(filter(None, (file.get("modelProviders") for file in files)), {})
    entries = written.get(api, [])
    same = [other for other in entries if _identity(other) == _identity(entry)]
    entry = same[0] | entry if same else entry
    if generation:
        entry = entry | {
            "generationConfig": _merged(entry.get("generationConfig") or {}, generation)
        }
    return written | {api: [*(other for other in entries if other not in same), entry]}


def _identity(entry: Json) -> tuple[str, str]:
    return entry.get("id", ""), (entry.get("baseUrl") or "").rstrip("/")


def _merged(written: Json, learned: Json) -> Json:
    """Adds what the server said to a generationConfig. Of what is there, only quirks change."""
    if "quirks" not in learned:
        return learned | written
    quirks = written.get("quirks") or {}
    quirks = {"row": quirks} if isinstance(quirks, str) else quirks
    return written | {"quirks": quirks | learned["quirks"]}
