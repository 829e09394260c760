"""Every supported setting. To add one, add a field and run scripts/settings-table."""

from typing import Annotated, Any, Literal

from msgspec import Meta, field

from vivace.config.keys import ALWAYS, Doc, Section, deep, union
from vivace.core.messages import Json
from vivace.workspace.ignore import CUSTOM_IGNORES

VERSION = 4  # the "$version" of the format, which is Qwen Code's

Names = tuple[str, ...]
Count = Annotated[int, Meta(ge=0)]
Positive = Annotated[int, Meta(gt=0)]
Share = Annotated[float, Meta(gt=0, le=1)]
ApprovalMode = Literal["plan", "default", "auto-edit", "auto", "yolo"]


def _mode(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return value.strip().lower().replace("_", "-").replace("autoedit", "auto-edit")


def _values_as_text(value: Any) -> Any:
    """Turns a mapping's numbers and booleans into text, since people leave the quotes off."""
    if not isinstance(value, dict):
        return value
    return {k: str(v).lower() if isinstance(v, int | float) else v for k, v in value.items()}


class GenerationConfig(Section, frozen=True):
    timeout: Annotated[
        Count | None, Doc("Milliseconds to wait for a reply to begin.", harmless=ALWAYS)
    ] = None
    stream_idle_timeout_ms: Annotated[
        Count | None, Doc("The longest silence within a reply.", harmless=ALWAYS)
    ] = None
    max_retries: Annotated[Count | None, Doc("How often a failed request is sent again.")] = None
    retry_initial_delay_ms: Annotated[Count | None, Doc("The wait before the first retry.")] = None
    retry_max_delay_ms: Annotated[Count | None, Doc("The longest wait between retries.")] = None
    context_window_size: Annotated[
        Positive | None, Doc("The model's context window, in tokens.", harmless=ALWAYS)
    ] = None
    sampling_params: Annotated[Json, Doc("Sent as written: `temperature` and such.", deep)] = {}
    extra_body: Annotated[Json, Doc("Further fields for each request's body.", deep)] = field(
        default_factory=dict, name="extra_body"
    )
    custom_headers: Annotated[
        dict[str, str], Doc("Further HTTP headers.", deep, tidy=_values_as_text)
    ] = {}
    reasoning: Annotated[
        Json | bool, Doc("`{effort}` for this model; `false` turns thinking off.")
    ] = True
    modalities: Annotated[dict[str, bool], Doc("`{image: false}` leaves images out.", deep)] = {}
    enable_cache_control: Annotated[bool, Doc("Send cache markers where they are of use.")] = True
    quirks: Annotated[
        Json | str, Doc("A row of the quirks table, or `{row}` and fields to override.")
    ] = {}


class ModelSettings(Section, frozen=True):
    name: Annotated[str | None, Doc("The model's id.")] = None
    base_url: Annotated[
        str | None, Doc("Picks among provider entries with the same id.", is_endpoint=True)
    ] = None
    local: Annotated[
        bool | str, Doc("As `--local`: `true`, a `.gguf` file or a Hugging Face name.")
    ] = False
    max_session_turns: Annotated[int | None, Doc("The cap on a turn's rounds.")] = None
    max_subagent_depth: Annotated[Count, Doc("How deep subagents may nest; 0 for none.")] = 5
    continue_cut_replies: Annotated[
        bool, Doc("Go on with a reply that the output limit cuts. If off, it is the answer.")
    ] = True
    max_tool_calls: Annotated[
        Annotated[int, Meta(ge=-1)], Doc("Headless: the cap on a prompt's calls; -1 for none.")
    ] = -1
    max_wall_time_seconds: Annotated[
        float, Doc("Headless: the cap on a prompt's seconds; -1 for none.")
    ] = -1
    max_cost_usd: Annotated[
        Annotated[float, Meta(gt=0)] | None, Doc("Headless: the cap on a run's cost, in dollars.")
    ] = None
    reasoning_effort: Annotated[
        Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None,
        Doc("How hard the model thinks: `low` to `max`, or `none`."),
    ] = None
    generation_config: GenerationConfig = GenerationConfig()


Rate = Annotated[float, Meta(ge=0, le=1e9)]


class Pricing(Section, frozen=True):
    input_per_million_tokens: Rate | None = None
    output_per_million_tokens: Rate | None = None
    cache_read_per_million_tokens: Rate | None = None
    cache_write_per_million_tokens: Rate | None = None
    priority_factor: Rate | None = None  # how many times dearer the tier of /fast is


class ProviderEntry(Section, frozen=True):
    id: str
    name: str | None = None
    base_url: str | None = None
    env_key: str | None = None  # the name of the variable that holds the key
    wire_api: Literal["chat-completions", "responses"] | None = None
    image_only: bool = False
    realtime_only: bool = False
    generation_config: GenerationConfig = GenerationConfig()


class Auth(Section, frozen=True):
    selected_type: Annotated[str | None, Doc("The API's protocol, such as `openai`.")] = None
    api_key: Annotated[str | None, Doc("The key, if nothing else gives one.")] = None
    base_url: Annotated[
        str | None, Doc("The endpoint, if nothing else gives one.", is_endpoint=True)
    ] = None


class Security(Section, frozen=True):
    auth: Auth = Auth()
    allowed_http_hook_urls: Annotated[
        Names, Doc("If not empty, the only URLs of HTTP hooks. `*` is any text.", union)
    ] = ()


class Permissions(Section, frozen=True):
    allow: Annotated[Names, Doc("Rules for calls that run without asking.", union)] = ()
    ask: Annotated[Names, Doc("Rules for calls that always ask.", union, harmless=ALWAYS)] = ()
    deny: Annotated[Names, Doc("Rules for calls that never run.", union, harmless=ALWAYS)] = ()


class ShellSettings(Section, frozen=True):
    default_timeout_ms: Annotated[
        Count, Doc("The time limit of a command that names none.", harmless=ALWAYS)
    ] = 120_000


class ExecutionSandbox(Section, frozen=True):
    filesystem: Annotated[
        Literal["read-only", "workspace-write"] | None,
        Doc(
            "Turns the sandbox on: `read-only` or `workspace-write`. Never from a project.",
            harmless=ALWAYS,
            tidy=_mode,
        ),
    ] = None
    network: Annotated[
        Literal["open", "closed"] | None,
        Doc(
            "Turns the sandbox on: `open` or `closed`. Never from a project.",
            harmless=ALWAYS,
            tidy=_mode,
        ),
    ] = None
    backend: Annotated[
        Literal["auto", "bwrap"] | None,
        Doc(
            "Turns the sandbox on: `auto` or `bwrap`. Never from a project.",
            harmless=ALWAYS,
            tidy=_mode,
        ),
    ] = None


class WebSearchSettings(Section, frozen=True):
    enabled: Annotated[
        bool | None, Doc("Offers [`web_search`](web-search.md), or never.", harmless=(False,))
    ] = None
    provider: Annotated[str | None, Doc("`searxng`, `tavily`, `brave` or `dashscope`.")] = None
    base_url: Annotated[str | None, Doc("The search service's address.")] = None
    api_key: Annotated[str | None, Doc("Its key, in place of its variable.")] = None
    model: Annotated[str | None, Doc("DashScope: the model that searches.")] = None
    web_extractor: Annotated[
        bool, Doc("DashScope: it may open pages, which costs more.", harmless=(False,))
    ] = True
    timeout_ms: Annotated[float | None, Doc("The time limit of a search.", harmless=ALWAYS)] = None
    max_per_session: Annotated[float | None, Doc("The most searches of a conversation.")] = None


class ToolSettings(Section, frozen=True):
    approval_mode: Annotated[
        ApprovalMode,
        Doc("`plan`, `default`, `auto-edit`, `auto` or `yolo`.", harmless=("plan",), tidy=_mode),
    ] = "auto"
    core: Annotated[Names, Doc("If not empty, the only built-in tools on offer.")] = ()
    disabled: Annotated[Names, Doc("Tools that are not on offer.", union, harmless=ALWAYS)] = ()
    visible: Annotated[Names, Doc("Deferred tools to declare in every request.", union)] = ()
    file_encodings: Annotated[
        Names, Doc("The [encodings](tools.md#encodings) of files not in UTF-8.", harmless=ALWAYS)
    ] = ()
    keep_hard_links: Annotated[
        bool, Doc("An edit changes a file under all its names. If off, it breaks the link.")
    ] = True
    max_custom_output_chars: Annotated[
        Annotated[int, Meta(ge=1_000)],
        Doc("The most that the model gets of a library tool's result, or of a hook's text."),
    ] = 240_000
    shell: ShellSettings = ShellSettings()
    web_search: WebSearchSettings = WebSearchSettings()
    sandbox: Annotated[
        bool | str, Doc("As `--sandbox`. A project can only turn it on.", harmless=ALWAYS)
    ] = False
    execution_sandbox: ExecutionSandbox = ExecutionSandbox()


class FileFiltering(Section, frozen=True):
    respect_git_ignore: Annotated[
        bool, Doc("Leave what git ignores out of listings and searches.", harmless=(True,))
    ] = True
    respect_qwen_ignore: Annotated[
        bool, Doc("Obey `.qwenignore`, `.vivaceignore` and the files below.", harmless=(True,))
    ] = True
    custom_ignore_files: Annotated[Names, Doc("Further ignore files.")] = CUSTOM_IGNORES


class ContextSettings(Section, frozen=True):
    file_name: Annotated[Names, Doc("The names of context files.")] = ("QWEN.md", "AGENTS.md")
    include_directories: Annotated[Names, Doc("Further folders of the workspace.", union)] = ()
    load_from_include_directories: Annotated[bool, Doc("Load their context files too.")] = False
    auto_compact_threshold: Annotated[
        Share, Doc("The share of the window at which the history is compacted.")
    ] = 0.85
    file_filtering: FileFiltering = FileFiltering()


class SkillSettings(Section, frozen=True):
    directories: Annotated[Names, Doc("Further folders of skills.", union)] = ()
    disabled: Annotated[Names, Doc("Skills that are always off.", union, harmless=ALWAYS)] = ()
    enabled: Annotated[Names, Doc("Skills that are on despite `defaultDisabled`.", union)] = ()
    default_disabled: Annotated[
        Names, Doc("Skills that are off unless enabled.", union, harmless=ALWAYS)
    ] = ()
    disabled_levels: Annotated[
        Names,
        Doc("`project`, `user` or `extension`: load none from there.", union, harmless=ALWAYS),
    ] = ()


class Advanced(Section, frozen=True):
    excluded_env_vars: Annotated[
        Names, Doc("Further variables that a project's `.env` cannot set.", union, harmless=ALWAYS)
    ] = ()
    commands_get_project_env: Annotated[
        bool, Doc("Commands get the variables of the project's `.env`.", harmless=(False,))
    ] = True


class Speed(Section, frozen=True):
    attach: Annotated[bool, Doc("Attach what the model would ask for.", harmless=ALWAYS)] = True
    briefing: Annotated[
        bool, Doc("Send git's state, the layout and how to test.", harmless=ALWAYS)
    ] = True
    index: Annotated[bool, Doc("Attach the code that a prompt describes.", harmless=ALWAYS)] = True
    skip_round: Annotated[bool, Doc("Let a result be the answer.", harmless=ALWAYS)] = True
    summarizing: Annotated[bool, Doc("Take input during a summary.", harmless=ALWAYS)] = True
    run_ahead: Annotated[bool, Doc("Start safe calls as they arrive.", harmless=ALWAYS)] = True
    recheck: Annotated[bool, Doc("Repeat a failed check after edits.", harmless=ALWAYS)] = True
    finish: Annotated[bool, Doc("Let the model answer with its last calls.", harmless=ALWAYS)] = (
        True
    )
    concise: Annotated[bool, Doc("Ask for brief answers.", harmless=ALWAYS)] = True
    trim_results: Annotated[bool, Doc("Shorten long output for the model.", harmless=ALWAYS)] = True
    background_compaction: Annotated[
        bool, Doc("Near the limit, compact while you read.", harmless=ALWAYS)
    ] = True
    warm_cache: Annotated[
        bool, Doc("Have the server cache the prefix while you type.", harmless=(False,))
    ] = True
    lean_summary: Annotated[bool, Doc("No thinking on a simple summary.", harmless=ALWAYS)] = True
    diagnostics: Annotated[bool, Doc("Send new diagnostics with edits.", harmless=ALWAYS)] = True
    attach_tokens: Annotated[Count, Doc("The most tokens that one request attaches.")] = 12_000
    look_ms: Annotated[Count, Doc("How long attaching may search after Enter.")] = 40
    experiment: Annotated[str, Doc("A switch to set at random for each conversation.")] = ""


SWITCHES = [
    name
    for name, default in zip(Speed.__struct_encode_fields__, Speed.__struct_defaults__, strict=True)
    if default is True
]


class Experimental(Section, frozen=True):
    summary_round_fast_model: Annotated[
        bool, Doc("Let `fastModel` write simple summaries.", harmless=(False,))
    ] = False
    emit_tool_use_summaries: Annotated[
        bool, Doc("Let `fastModel` label a turn's batches.", harmless=(False,))
    ] = False
    summary_max_output_tokens: Annotated[
        Count, Doc("The most tool output that a simple summary may follow.")
    ] = 4_000
    cron: Annotated[bool, Doc("Offer `/loop` and the cron tools.", harmless=(False,))] = True
    cron_recurring_max_age_days: Annotated[
        int, Meta(ge=0, le=36_500), Doc("How long a recurring job lasts; 0 is for ever.")
    ] = 7


class LspSettings(Section, frozen=True):
    enabled: Annotated[bool, Doc("Use the language servers of `.lsp.json`.")] = False
    diagnostics_ms: Annotated[Count, Doc("How long an edit waits for diagnostics.")] = 1_500


class General(Section, frozen=True):
    vim_mode: Annotated[bool, Doc("Edit the prompt with Vim's keys.", harmless=ALWAYS)] = False
    chat_recording: Annotated[bool, Doc("Save conversations.", harmless=(False,))] = True
    output_language: Annotated[
        str | None, Doc("The language of answers, or `auto`.", harmless=ALWAYS)
    ] = None
    terminal_bell: Annotated[
        bool, Doc("Alert you when a long turn ends or needs you.", harmless=ALWAYS)
    ] = True
    notification_mode: Annotated[
        Literal["all", "task-complete"],
        Doc("`all`, or `task-complete` for no alert at a question.", harmless=ALWAYS, tidy=_mode),
    ] = "all"
    preferred_editor: Annotated[str | None, Doc("The editor for Ctrl+X; else `$EDITOR`.")] = None


class Ui(Section, frozen=True):
    hide_window_title: Annotated[bool, Doc("Leave the window's title alone.", harmless=ALWAYS)] = (
        False
    )
    enable_followup_suggestions: Annotated[
        bool, Doc("Let `fastModel` suggest your next prompt.", harmless=(False,))
    ] = False


class Output(Section, frozen=True):
    format: Annotated[
        Literal["text", "json", "stream-json"],
        Doc("Headless output: `text`, `json` or `stream-json`.", harmless=ALWAYS),
    ] = "text"


class DualOutput(Section, frozen=True):
    json_file: Annotated[str | None, Doc("A file or FIFO that gets the terminal's events.")] = None
    input_file: Annotated[str | None, Doc("A file from which the terminal takes commands.")] = None


class SlashCommands(Section, frozen=True):
    disabled: Annotated[Names, Doc("Slash commands that are off.", union, harmless=ALWAYS)] = ()


class TelemetrySettings(Section, frozen=True):
    enabled: Annotated[bool, Doc("Export OpenTelemetry spans and metrics.")] = False
    target: Annotated[str, Doc("A label for the resource, `vivace.target`.")] = "local"
    otlp_endpoint: Annotated[str | None, Doc("The collector's URL.", is_endpoint=True)] = None
    otlp_protocol: Annotated[Literal["grpc", "http"], Doc("`grpc` or `http`.", tidy=_mode)] = "grpc"
    log_prompts: Annotated[bool, Doc("Put prompts in spans.", harmless=(False,))] = False
    outfile: Annotated[str | None, Doc("A file to write in place of OTLP.")] = None


class McpOAuth(Section, frozen=True):
    enabled: bool = False  # changes nothing: a server's 401 is what asks for a sign-in
    client_id: str = ""
    client_secret: str | None = None
    authorization_url: str = ""
    token_url: str = ""
    scopes: Names = ()
    redirect_uri: str = ""


class McpServer(Section, frozen=True):
    command: str | None = None
    args: tuple[str | int | float | bool, ...] = ()
    env: dict[str, str | int | float | bool] = {}
    cwd: str | None = None
    http_url: str | None = None
    url: str | None = None  # SSE, unless `type` is "http"
    type: str = ""
    headers: dict[str, str | int] = {}
    oauth: McpOAuth = McpOAuth()
    timeout: Positive = 600_000
    discovery_timeout_ms: Positive = 30_000
    trust: bool = False
    include_tools: Names | None = None
    exclude_tools: Names = ()
    description: str = ""


class McpSettings(Section, frozen=True):
    allowed: Annotated[Names, Doc("If not empty, the only MCP servers to use.", union)] = ()
    excluded: Annotated[Names, Doc("MCP servers that are off.", union, harmless=ALWAYS)] = ()
    tool_idle_timeout_ms: Annotated[
        Count, Doc("How long an MCP call may show no progress; 0 for no limit.")
    ] = 300_000


class PostExecEntry(Section, frozen=True):
    name: str
    skip_llm_round: bool | None = None
    result_is_terminal: bool | None = None


class Settings(Section, frozen=True):
    model: ModelSettings = ModelSettings()
    security: Security = Security()
    model_providers: Annotated[
        dict[str, tuple[ProviderEntry, ...]], Doc("Models, by provider.", is_endpoint=True)
    ] = {}
    provider_protocol: Annotated[dict[str, str], Doc("The protocol of each custom provider.")] = {}
    fast_model: Annotated[str | None, Doc("A quicker model: an id or `authType:id`.")] = None
    model_fallbacks: Annotated[
        str, Doc("Up to three models, with commas between, for when the chosen one is busy.")
    ] = ""
    model_pricing: Annotated[
        dict[str, Pricing],
        Doc("[Prices](cost.md#set-a-price) by model id, for a million tokens.", deep),
    ] = {}
    proxy: Annotated[str | None, Doc("The URL of an HTTP proxy.", is_endpoint=True)] = None
    env: Annotated[
        dict[str, str], Doc("Variables, where none is set.", deep, tidy=_values_as_text)
    ] = {}
    permissions: Permissions = Permissions()
    tools: ToolSettings = ToolSettings()
    context: ContextSettings = ContextSettings()
    skills: SkillSettings = SkillSettings()
    mcp_servers: Annotated[dict[str, McpServer], Doc("MCP servers, by name.", deep)] = {}
    mcp: McpSettings = McpSettings()
    tool_post_exec_allowlist: Annotated[
        tuple[str | PostExecEntry, ...], Doc("MCP tools whose directives count.", union)
    ] = ()
    advanced: Advanced = Advanced()
    always_summarize: Annotated[bool, Doc("Never skip the closing round.", harmless=ALWAYS)] = False
    summary_tier_strategy: Annotated[
        Literal["auto", "always_primary", "always_fast"],
        Doc("`auto`, `always_primary` or `always_fast`.", harmless=("always_primary",)),
    ] = "auto"
    experimental: Experimental = Experimental()
    lsp: LspSettings = LspSettings()
    speed: Speed = Speed()
    decision_log: Annotated[
        bool, Doc("Keep the log that `vivace stats` reads.", harmless=(False,))
    ] = True
    telemetry: TelemetrySettings = TelemetrySettings()
    general: General = General()
    ui: Ui = Ui()
    output: Output = Output()
    dual_output: DualOutput = DualOutput()
    slash_commands: SlashCommands = SlashCommands()
    hooks: Annotated[Json, Doc("[Hooks](hooks.md) by event. Those of every scope run.", deep)] = {}
    disable_all_hooks: Annotated[bool, Doc("Run no hook.")] = False
    stop_hook_blocking_cap: Annotated[Count, Doc("How often Stop hooks may prolong a turn.")] = 8
