"""What a caller chooses for a conversation, beyond what the files say."""

import os
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from vivace.config import places
from vivace.config.grants import project_grants
from vivace.config.load import Config, load_config
from vivace.core.errors import ConfigError
from vivace.core.messages import Json
from vivace.core.tool import Tool
from vivace.models.endpoint import Endpoint, Network
from vivace.permissions.trust import may_share_dotenv, trust_of
from vivace.providers.local import hub_network
from vivace.providers.selection import ModelChoice
from vivace.workspace.folders import files_below

UNTRUSTED = "Ignored until this folder is trusted"


class ResumeOptions(Struct, frozen=True):
    """Which conversation to open. With neither id, the folder's latest."""

    resume: str | None = None  # "" asks the user to pick one
    new_id: str | None = None
    is_fork: bool = False


class Options(Struct, frozen=True):
    folder: Path
    settings: Json = {}  # in the shape of a settings file, merged last
    choice: ModelChoice = ModelChoice()
    endpoint: Endpoint | None = None  # used in place of any that the settings name
    trust: bool | None = None  # None: as the user decided earlier
    can_ask: bool = False  # whether a user is present; compare Conversation.can_ask
    is_one_shot: bool = False  # tools that change things are on offer only if they are allowed
    is_in_worktree: bool = False  # the folder is one that was made for this run
    may_route: bool = False  # whether a summary may go to the fast model
    tools: Sequence[Tool] = ()
    system_prompt: str | None = None
    further_system_prompt: str = ""
    opening: ResumeOptions | None = None  # None: a new conversation
    resume_flags: tuple[str, ...] = ()  # what a later run needs to go on in the same way
    is_safe_mode: bool = False  # load nothing that customises
    extensions: tuple[str, ...] = ()  # if any, the only ones to use; "none" for none
    mcp_servers: Json = {}  # as `mcpServers` in a settings file; they win over every file's
    allowed_mcp_servers: Sequence[str] | None = None  # in place of mcp.allowed and mcp.excluded


def config_for(options: Options) -> Config:
    """Loads the settings. Raises ConfigError if the folder must be trusted first."""
    config = load_config_for(options)
    check_trust(options, config)
    return config


def check_trust(options: Options, config: Config) -> str:
    """Returns a warning that lists an untrusted folder's ignored settings, if there are any.

    With nobody to ask, raises ConfigError rather than run without the folder's endpoint or hooks.
    """
    if config.is_trusted:
        return ""
    grants = project_grants(options.folder, is_safe_mode=options.is_safe_mode)
    if not options.can_ask and (fatal := [g.description for g in grants if g.is_fatal]):
        raise ConfigError(
            f"This folder is not trusted, and {'; '.join(fatal)}. Pass --trust to run with that."
        )
    ignored = "; ".join(grant.description for grant in grants)
    how = "/trust" if options.can_ask else "--trust"
    return ignored and f"{UNTRUSTED} ({how}): {ignored}."


def load_config_for(options: Options) -> Config:
    is_trusted = bool(trust_of(options.folder) if options.trust is None else options.trust)
    config = load_config(
        options.folder,
        is_trusted=is_trusted,
        overrides=options.settings,
        is_safe_mode=options.is_safe_mode,
        extensions=options.extensions,
        shares_dotenv=not is_trusted or may_share_dotenv(options.folder),
    )
    _warn_of_linked_commands(config)
    return replace(config, is_insecure=options.choice.is_insecure)


def _warn_of_linked_commands(config: Config) -> None:
    """Warns now of folders that will be skipped, since commands are read only when one is typed."""

    def warn(folder: Path) -> None:
        config.warn(
            f"{folder}: leads outside a project that is not trusted. Its commands are left out."
        )

    if not (config.is_trusted or config.is_safe_mode):
        for place in places.project_folders(config.folder):
            if os.path.isdir(place / "commands"):
                files_below(place / "commands", places.project_root(config.folder), warn)


def saved_hub_network(proxy: str | None = None, *, is_insecure: bool = False) -> Network:
    """The settings for a download that comes before any conversation. The arguments are flags."""
    settings = {"proxy": proxy} if proxy else {}
    options = Options(Path.cwd(), settings, ModelChoice(is_insecure=is_insecure))
    return hub_network(load_config_for(options))
