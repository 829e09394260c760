"""Finds the functions, classes and tests in source code, with ast-grep."""

from collections.abc import Iterable, Sequence
from os.path import splitext
from typing import TYPE_CHECKING, cast

from msgspec import Struct

if TYPE_CHECKING:
    from ast_grep_py import Rule, SgNode

MAX_CHARS = 1_000_000  # a larger file was generated, and would take over a second
MAX_PLAIN_FUNCTION_LINES = 60  # a longer function may be a module in all but name
MAX_NAME_CHARS = 100


class Definition(Struct):
    """A function, type or test. Lines count from 1, and `last` is included."""

    name: str
    parent: str  # the name of the definition around it, or of a Go method's type; else empty
    first: int  # with its decorators and the comment above
    last: int
    head: int  # the line that names it
    has_children: bool = False


class Language(Struct, frozen=True):
    """A row of the language table. Its lists are separated by spaces."""

    name: str  # as ast-grep knows it
    extensions: str
    functions: str  # the kinds of node whose insides are mostly statements
    types: str = ""  # the kinds of node whose insides are mostly definitions
    comments: tuple[str, ...] = ("//",)  # how a comment or an annotation starts its line


_JS = (
    "function_declaration generator_function_declaration method_definition arrow_function "
    "function_expression generator_function"
)
_TS_TYPES = (
    "class_declaration abstract_class_declaration interface_declaration enum_declaration "
    "type_alias_declaration"
)
_C = "function_definition preproc_function_def"
_C_TYPES = "struct_specifier enum_specifier union_specifier"
_METHODS = "method_declaration constructor_declaration"
_CLASSES = "class_declaration interface_declaration enum_declaration"

LANGUAGES = (
    Language("python", ".py .pyi", "function_definition", "class_definition", ("#",)),
    Language("javascript", ".js .jsx .mjs .cjs", _JS, "class_declaration", ("//", "@")),
    Language("typescript", ".ts .mts .cts", _JS, _TS_TYPES, ("//", "@")),
    Language("tsx", ".tsx", _JS, _TS_TYPES, ("//", "@")),
    Language("go", ".go", "function_declaration method_declaration", "type_spec"),
    Language(
        "rust",
        ".rs",
        "function_item macro_definition",
        "struct_item enum_item union_item trait_item impl_item mod_item",
        ("//", "#["),
    ),
    Language("java", ".java", _METHODS, f"{_CLASSES} record_declaration"),
    Language("c", ".c", _C, _C_TYPES),
    Language("cpp", ".h .cc .cpp .cxx .hh .hpp .hxx", _C, f"{_C_TYPES} class_specifier"),
    Language("csharp", ".cs", _METHODS, f"{_CLASSES} struct_declaration record_declaration"),
    Language("ruby", ".rb .rake", "method singleton_method do_block", "class module", ("#",)),
    Language("php", ".php", "function_definition method_declaration", _CLASSES),
    Language("kotlin", ".kt .kts", "function_declaration", "class_declaration object_declaration"),
    Language(
        "swift",
        ".swift",
        "function_declaration init_declaration",
        "class_declaration protocol_declaration",
    ),
    Language("scala", ".scala", "function_definition", "class_definition object_definition"),
    Language("lua", ".lua", "function_declaration", comments=("--",)),
    Language("bash", ".sh .bash", "function_definition", comments=("#",)),
)
_BY_EXTENSION = {one: language for language in LANGUAGES for one in language.extensions.split()}

# A function without a name of its own is named by what holds it.
_ANONYMOUS = {"arrow_function", "function_expression", "generator_function", "do_block"}
_HOLDERS = {
    "variable_declarator": "name",
    "assignment_expression": "left",
    "pair": "key",
    "field_definition": "property",
    "public_field_definition": "name",
}
_WRAPPERS = {"decorated_definition", "template_declaration", "export_statement", "type_definition"}
_NEED_A_BODY = {*_C_TYPES.split(), "class_specifier", "mod_item"}  # else it is only a mention


def language_of(name: str) -> Language | None:
    return _BY_EXTENSION.get(splitext(name)[1].lower())


def definitions(name: str, text: str) -> list[Definition]:
    """The definitions in the text of the file `name`, in order, each before those inside it.

    The list is empty for an unknown language. Helpers inside a short function are left out.
    """
    language = language_of(name)
    if language is None or len(text) > MAX_CHARS:
        return []
    from ast_grep_py import SgRoot

    types, lines = language.types.split(), text.split("\n")
    rules = [cast("Rule", {"kind": kind}) for kind in (*language.functions.split(), *types)]
    found: list[Definition] = []
    around: list[tuple[Definition, int, bool]] = []  # with its end, and whether to look inside
    for node in SgRoot(text, language.name).root().find_all(any=rules):
        start = node.range().start.index
        while around and around[-1][1] <= start:
            around.pop()
        if (around and not around[-1][2]) or not (named := _named(node)):
            continue
        definition = _definition(*named, lines, language)
        if around:
            definition.parent, around[-1][0].has_children = around[-1][0].name, True
        is_long = definition.last - definition.head > MAX_PLAIN_FUNCTION_LINES
        is_open = is_long or node.kind() in types or definition.name.startswith("describe ")
        around.append((definition, node.range().end.index, is_open))
        found.append(definition)
    return found


def outline(found: Iterable[Definition]) -> str:
    """One line for each definition: its lines and its name, indented below its parent."""
    rows: list[str] = []
    ends: list[int] = []
    for one in found:
        ends = [end for end in ends if end >= one.last]
        name = f"{one.parent}.{one.name}" if one.parent and not ends else one.name
        rows.append(f"{' ' * len(ends)}{one.first}-{one.last} {name}")
        ends += [one.last] * one.has_children
    return "\n".join(rows)


def _definition(
    node: "SgNode", name: "SgNode", text: str, lines: Sequence[str], language: Language
) -> Definition:
    receiver = node.field("receiver") if language.name == "go" else None
    owner = receiver and receiver.find(kind="type_identifier")
    while (parent := node.parent()) and parent.kind() in _WRAPPERS:
        node = parent
    start, end = node.range().start, node.range().end
    return Definition(
        " ".join(text.split())[:MAX_NAME_CHARS],
        owner.text() if owner else "",
        _with_comment(lines, start.line, language.comments) + 1,
        end.line + (end.column > 0),  # a macro ends at the start of the next line
        name.range().start.line + 1,
    )


def _named(node: "SgNode") -> tuple["SgNode", "SgNode", str] | None:
    """The node that spans the definition, the node that names it, and the name."""
    kind = node.kind()
    if kind in _ANONYMOUS:
        return _named_by_holder(node)
    if kind in _NEED_A_BODY and not node.field("body"):
        return None
    name = node.field("name") or _declared(node)
    if kind == "impl_item" and (name := node.field("type")):
        name = name.field("type") or name
    elif name is None and kind in _NEED_A_BODY:  # typedef struct {...} name
        parent = node.parent()
        name = parent and _declared(parent)
    elif name is None:  # Kotlin's grammar has no fields
        name = next((one for one in node.children() if one.kind().endswith("_identifier")), None)
    return (node, name, name.text()) if name else None


def _declared(node: "SgNode") -> "SgNode | None":
    """The name at the heart of a C declarator, such as `*f(void)`."""
    name = node.field("declarator")
    while name and name.kind().endswith("_declarator"):
        name = name.field("declarator") or next(iter(name.named_children()), None)
    return name


def _named_by_holder(function: "SgNode") -> tuple["SgNode", "SgNode", str] | None:
    """Names `f = () => ...`, `f = wrap(() => ...)` and `it("works", () => ...)`."""
    holder = function.parent()
    if holder and holder.kind() == "arguments":
        holder = holder.parent()
    if holder and holder.kind() in ("call", "call_expression"):
        callee, arguments = (
            holder.field("function") or holder.field("method"),
            holder.field("arguments"),
        )
        title = next(iter(arguments.named_children()), None) if arguments else None
        if callee and title and title.kind() in ("string", "template_string"):
            return holder, title, f"{callee.text().partition('(')[0]} {title.text()}"
        holder = holder.parent()
    if holder and holder.kind() == "export_statement":
        return holder, holder, "default"
    name = holder.field(_HOLDERS[holder.kind()]) if holder and holder.kind() in _HOLDERS else None
    return (holder, name, name.text()) if holder and name else None


def _with_comment(lines: Sequence[str], at: int, comments: tuple[str, ...]) -> int:
    """The index of the first line of the comment that ends just above this one."""
    while at:
        above = lines[at - 1].strip()
        if above.startswith(comments):
            at -= 1
        elif above.endswith("*/") and "//" in comments:
            opening = next((n for n in range(at - 1, -1, -1) if "/*" in lines[n]), at - 1)
            if not lines[opening].lstrip().startswith("/*"):
                break
            at = opening
        else:
            break
    return at
