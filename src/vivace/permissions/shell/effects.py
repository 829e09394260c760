"""Works out what one command does, as far as its words tell."""

import re
from collections.abc import Sequence
from itertools import takewhile

from msgspec import Struct

from vivace.permissions.secrets import secret_name_for
from vivace.permissions.shell import programs
from vivace.permissions.shell.options import Arguments
from vivace.permissions.shell.programs import Program, Use
from vivace.permissions.shell.sed import only_prints
from vivace.permissions.shell.words import UNKNOWN, Word
from vivace.workspace.globs import expand_braces

HERE = Word(".")
SELECTING = "--include -g --glob --iglob"  # options whose glob picks the files to search
GIT_PLAIN_KEY = r"(?:branch|commit|core|init|merge|pull|push|remote|user)\..+"
# In a jq filter, these show the environment or read other files.
JQ_UNSAFE = r"(?<![.\w])(?:env|ENV|import|include|modulemeta)\b"


class Effects(Struct):
    """The files and URLs that a command uses, and whether it is proven to be read-only."""

    is_read_only: bool = False  # for git, provided that the repository is inert
    files: list[tuple[Use, Word]] = []
    urls: list[Word] = []
    follows_links: bool = False  # in the folders that it searches
    git_folder: str | None = None  # where git runs, from the command's folder
    shows_repository: bool = False  # it may print any tracked file
    in_revisions: list[tuple[Use, Word]] = []  # as in `HEAD:x`, from the repository's root
    git_words: tuple[str, ...] = ()  # from the subcommand on


def effects_of(words: Sequence[Word]) -> Effects:
    """Returns the effects of a command whose tildes and globs have been expanded."""
    name, rest = words[0].text.rpartition("/")[2], words[1:]
    if _only_tells_about_itself([name, *(word.text for word in rest)]):
        effects = Effects(is_read_only=True)
    elif name == "git":
        effects = _git(rest)
    elif name == "find":
        effects = _find(rest)
    elif name in ("test", "["):
        effects = _test(rest)
    elif name in programs.READERS:
        effects = _reader(name, programs.READERS[name], rest)
    else:
        effects = _other(name, rest)
    is_harmless = name in programs.READERS and programs.READERS[name].is_harmless
    is_emptiness_test = name in ("test", "[") and _tests_emptiness(rest)
    is_known = is_harmless or is_emptiness_test or not any(word.is_computed for word in rest)
    effects.is_read_only &= is_known and name == words[0].text
    return effects


def _only_tells_about_itself(texts: list[str]) -> bool:
    if texts[:2] == ["go", "env"]:
        return all(re.fullmatch(r"(?:C?GO)[A-Z0-9_]+", text) for text in texts[2:])
    is_versioned = texts[0] in programs.VERSIONED.split()
    queries = map(str.split, programs.QUERIES)
    return (is_versioned and texts[1:] == ["--version"]) or texts in queries


def _without_variables(words: Sequence[Word]) -> list[Word]:
    """Drops each `--arg NAME VALUE` of jq, as options.py knows no option with two values."""
    kept = list(words)
    for position in reversed(range(len(kept))):
        group = kept[position : position + 3]
        is_plain = not any(word.text.startswith("-") or word.is_match for word in group[1:])
        if group[0].text in ("--arg", "--argjson") and is_plain:
            kept[position : position + 3] = [Word("-c")]
    return kept


def _reader(name: str, program: Program, words: Sequence[Word]) -> Effects:
    words = _without_variables(words) if name == "jq" else words
    arguments = Arguments(words, program.options, stops=name == "printf")
    operands, scripts = arguments.operands, arguments.values(program.script)
    if program.script and not scripts:
        scripts, operands = operands[:1], operands[1:]
    is_proven = (
        arguments.is_understood
        and not arguments.marked(">")
        and not any(script.is_match for script in scripts)
        and _has_few_enough_operands(program, arguments)
        and _has_safe_operands(name, arguments, scripts)
    )
    searches = _is_on(program.searches, arguments)
    if not operands and (searches or program.operands is Use.LIST) and name != "cd":
        operands = [HERE]
    files = [(Use.READ, word) for word in arguments.marked("<")]
    files += [(Use.WRITE, word) for word in arguments.marked(">")]
    if program.operands:
        files += [(program.operands, word) for word in operands]
        files += [(program.operands, word) for word in words if word.is_computed]
    else:
        # What a variable holds is as unknowable as a computed path, and may be a key.
        files += [(Use.LIST, word) for word in words if word.is_match or _shows_variable(word)]
    files += [(Use.SEARCH, word) for word in operands if searches]
    if name == "git":  # `git log -L 1,9:file`
        files += [(Use.READ, word) for word in arguments.values("-L") if ":" in word.text]
    if program.operands is Use.READ:
        globs = [*arguments.values(SELECTING), *(operands if name == "git" else ())]
        files += [(Use.READ, word) for word in _secrets_among(globs)]
    files += [(Use.WRITE, word) for word in _written(name, arguments, operands)]
    follows_links = _is_on(program.follows, arguments)
    return Effects(is_proven or program.is_harmless, files, follows_links=follows_links)


def _secrets_among(globs: list[Word]) -> list[Word]:
    """The secret-like files that these globs single out. An exclusion singles out none."""
    texts = [word.text for word in globs if not word.text.startswith(("!", ":!", ":^", ":(ex"))]
    try:
        forms = [form for text in texts for form in sorted(expand_braces(text))]
    except ValueError:
        return [UNKNOWN]
    return [Word(name) for name in map(secret_name_for, forms) if name]


def _is_on(switches: str | bool, arguments: Arguments) -> bool:
    return switches if isinstance(switches, bool) else arguments.has(switches)


def _has_few_enough_operands(program: Program, arguments: Arguments) -> bool:
    if program.max_operands is None or arguments.has(program.lists):
        return True
    return len(arguments.operands) <= program.max_operands and not arguments.is_mixed


def _has_safe_operands(name: str, arguments: Arguments, scripts: list[Word]) -> bool:
    texts = [operand.text for operand in arguments.operands]
    if name == "sed":
        return not arguments.is_mixed and all(only_prints(script.text) for script in scripts)
    if name.endswith("awk"):
        from vivace.permissions.shell.awk import awk_only_prints

        is_local = not any(text.startswith("/inet") for text in texts)  # gawk connects to these
        is_inline = not (arguments.is_mixed or arguments.has("-f"))
        return is_local and is_inline and all(awk_only_prints(script.text) for script in scripts)
    if name == "jq":
        is_inline = not arguments.has("-f --from-file")
        return is_inline and not any(re.search(JQ_UNSAFE, script.text) for script in scripts)
    if name in ("tree", "xxd"):  # tree reads `-Lo 1 x` as `-L 1 -o x`
        return all(value.source for value in arguments.marked("="))
    if name == "date":
        return all(text.startswith("+") for text in texts)  # any other operand sets the clock
    if name == "printf":  # %n sets a variable
        conversions = "".join(texts[:1]).replace("%%", "").split("%")[1:]
        return all(c.lstrip("-0123456789.").startswith(tuple("sdfxb")) for c in conversions)
    return True


def _written(name: str, arguments: Arguments, operands: list[Word]) -> list[Word]:
    if name == "sed" and any(o in ("-i", "-I") or o[:3] == "--i" for o, _ in arguments.options):
        return operands
    return operands[1:] if name in ("uniq", "xxd") else []


def _shows_variable(word: Word) -> bool:
    return word.is_computed and "$" in word.text.replace("$?", "").replace("$(", "")


def _git(words: Sequence[Word]) -> Effects:
    before = Arguments(words, programs.GIT_OPTIONS, stops=True)
    names = [word.text for word in before.operands[:2]]
    length = 2 if " ".join(names) in programs.GIT_READERS else 1
    program = programs.GIT_READERS.get(" ".join(names[:length]))
    folders = [word.text for word in before.values("-C")]
    if program is None or len(folders) > 1 or any(" " in name for name in names[:length]):
        return Effects(git_folder=folders[0] if len(folders) == 1 else None)
    effects = _reader("git", program, before.operands[length:])
    checks_signature = any("%G" in w.text or "(signature" in w.text for w in words)  # runs gpg
    effects.is_read_only &= before.is_understood and not checks_signature
    if names[0] == "config":  # other keys may hold tokens, and a bare word is a subcommand
        keys = [word.text for word in before.operands[1:] if not word.text.startswith("-")]
        effects.is_read_only &= bool(keys) and bool(re.fullmatch(GIT_PLAIN_KEY, keys[0]))
    effects.git_folder = folders[0] if folders else "."
    effects.shows_repository = any(use is Use.SEARCH for use, _ in effects.files)
    effects.git_words = tuple(word.text for word in before.operands)
    named = [(use, word) for use, word in effects.files if use is not Use.SEARCH]
    effects.files = [(Use.LIST, HERE), *named]
    paths = [(use, w.text.rpartition(":")[2]) for use, w in named if ":" in w.text]
    effects.files += [(use, Word(path)) for use, path in paths]
    effects.in_revisions = [
        (use, Word(path)) for use, path in paths if not path.startswith(("./", "../"))
    ]
    return effects


def _find(words: Sequence[Word]) -> Effects:
    starts = list(takewhile(lambda word: not word.text.startswith(("-", "(", "!")), words))
    switches, tests = programs.FIND_SWITCHES.split(), programs.FIND_TESTS.split()
    rest = iter(word.text for word in words[len(starts) :])
    is_proven = all(text in switches or (text in tests and next(rest, "")) for text in rest)
    use = Use.WRITE if any(word.text == "-delete" for word in words) else Use.LIST
    return Effects(is_proven, [(use, start) for start in starts or [HERE]])


def _test(words: Sequence[Word]) -> Effects:
    """Returns the effects of `test`. Its `-v` evaluates an array index, which can run a command."""
    files = [(Use.LIST, word) for word in words if "/" in word.text]
    return Effects(not any(word.text in ("-v", "-R") for word in words), files)


def _tests_emptiness(words: Sequence[Word]) -> bool:
    """Whether it is `-n "$(…)"`, whose value is one word that is never evaluated."""
    sources = [word.source for word in words if word.source != "]"]
    is_quoted = len(sources) == 2 and re.fullmatch(r'"\$\([^"$]*\)"', sources[1])
    return bool(is_quoted) and sources[0] in ("-n", "-z")


def _other(name: str, words: Sequence[Word]) -> Effects:
    if name in programs.FETCHERS.split():
        arguments = Arguments(words, "-AdeFHuX= -T< -o> --data= --header= --output> --url=")
        files = [(Use.READ, word) for word in arguments.marked("<")]
        files += [(Use.READ, Word(w.text.partition("@")[2])) for w in words if "@" in w.text]
        files += [(Use.WRITE, word) for word in arguments.marked(">")]
        return Effects(files=files, urls=arguments.operands + arguments.values("--url"))
    if name == "dd":
        uses = {"if=": Use.READ, "of=": Use.WRITE}
        found = [(uses[word.text[:3]], word) for word in words if word.text[:3] in uses]
        return Effects(
            files=[(u, UNKNOWN if w.is_computed else Word(w.text[3:])) for u, w in found]
        )
    arguments = Arguments(words, "-t> --target-directory>" if name in ("cp", "mv") else "")
    operands, read, written = arguments.operands, [], []
    if name in programs.OTHER_READERS.split():
        read = operands
    elif name in programs.COPIERS.split() or name == "mv":
        targets = arguments.marked(">")
        read, targets = (operands, targets) if targets else (operands[:-1], operands[-1:])
        written = [*targets, *(read if name == "mv" else [])]
    elif name in programs.WRITERS.split():
        written = operands
    files = [(use, word) for word in read for use in (Use.READ, Use.SEARCH)]
    return Effects(files=files + [(Use.WRITE, word) for word in written])
