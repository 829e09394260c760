"""The files that the user has said to leave alone, read from the words of the prompts.

A ban that is wrongly seen costs a round, and one that is missed sends a file. So a ban is read
widely, and only a plain request for the file, in a later prompt, lifts it.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from vivace.shortcuts.outbox import ban_words as known
from vivace.workspace.folders import real
from vivace.workspace.globs import expand_braces

HAN = "\u4e00-\u9fff"
MAX_CLAUSE_CHARS = 500  # of what is read on either side of a verb
# Chinese has no spaces, so a run of it belongs to a name only next to a slash or before a dot.
_PART = rf"(?:[^\W{HAN}]|[.*~@+\[\]/\\-]|\{{[\w.,]+\}}|(?<=/)[{HAN}]++(?=[/.]))"
QUOTED = r"[`\"“「]([^`\"”」\n]{1,200})[`\"”」]"
WORD = rf"{QUOTED}|((?:[{HAN}]{{1,2}}(?=/|\.[a-z]))?{_PART}+)(?::\d+)*"
MARKS = str.maketrans({"’": "'", "，": ",", "：": ":", "\t": " ", "\r": "", "（": "(", "）": ")"})


class Bans:
    """What a list of prompts forbids. A subagent's `tasks` can add bans, and cannot lift one."""

    def __init__(self, root: Path, prompts: Sequence[str], tasks: Sequence[str] = ()) -> None:
        self._root = root
        self._rules: list[tuple[re.Pattern[str], bool]] = []  # the last that matches decides
        for prompt in prompts:
            if self._rules:
                self._add(_Prompt(prompt).asked_for(), is_ban=False)
            self._add(banned_by(prompt), is_ban=True)
        for task in tasks:
            self._add(banned_by(task), is_ban=True)

    def __bool__(self) -> bool:
        return bool(self._rules)

    def covers(self, name: str) -> bool:
        """Whether a ban covers this path, which is relative if it is below the root."""
        name = name.lower()
        for pattern, is_ban in reversed(self._rules):
            if pattern.search(name):
                return is_ban
        return False

    def _add(self, globs: Sequence[str], is_ban: bool) -> None:
        forms = {form for glob in globs for form in self._forms(glob, is_ban)}
        # A ban may have caught only the end of a name: `data.csv` of `customer data.csv`.
        start = r"(?<![a-z0-9_.-])" if is_ban else r"(?<![^/])"
        if forms:
            either = "|".join(_regex(form.lower()) for form in forms)
            self._rules.append((re.compile(f"{start}(?:{either})(?![^/])"), is_ban))

    def _forms(self, glob: str, is_ban: bool) -> Iterator[str]:
        """The glob as written, and as a path from the root. Only a ban reaches through a link."""
        yield re.sub(r"^(?:\.{0,2}/|\*\*/)+|/+$", "", glob) or "\0"
        if is_ban and glob.startswith(("/", "~")):  # in a subagent's worktree, the root is another
            yield Path(glob).name or "\0"
        path = self._root / os.path.expanduser(glob)
        target = real(path) if is_ban else Path(os.path.normpath(path))
        if not self._root.is_relative_to(target):
            yield str(target).removeprefix(f"{self._root}/")


@lru_cache(maxsize=1_024)
def banned_by(prompt: str) -> list[str]:
    """Globs for what one prompt forbids."""
    lowered = prompt.lower().translate(MARKS)
    is_negated = any(word in lowered for word in known.NEGATIONS)
    has_verb = is_negated and any(verb in lowered for verb in known.VERBS)
    return _Prompt(prompt).banned() if has_verb or any(c in lowered for c in known.CUES) else []


class _Prompt:
    """A prompt as clauses in lower case, with NAME and a number for each name of a file."""

    def __init__(self, text: str) -> None:
        self.names: list[str] = []
        self.is_chinese = not text.isascii() and bool(re.search(f"[{HAN}]", text))
        text = re.sub(WORD, self._mask, text.translate(MARKS))
        text = re.sub(r"\n *(?:[-*•]|\d+[.)]) +(?=NAME)|(?<=:)\s*\n(?= *NAME)", ", ", text)
        text = re.sub(r"(?<=\w) *\n(?= *NAME\d+(?:\W*$|\W*\n| *[,.]))", ", ", text)
        clauses = re.split(r"[.!?;](?:\s|$)|[\n。！？；—]| --? ", text)
        self.clauses = [" ".join(clause.split()).lstrip("-* ") for clause in clauses]

    def banned(self) -> list[str]:
        before = known.BEFORE + f"|{known.ZH_BEFORE}" * self.is_chinese
        after = known.AFTER + f"|{known.ZH_AFTER}" * self.is_chinese
        globs: list[str] = []
        earlier = ""  # the latest clause with a name in it, which a pronoun may point back to
        for clause in self.clauses:
            for found in re.finditer(before, clause):
                globs += self._object_of(found, earlier)
            for found in re.finditer(after, clause):
                head = _around(found)[0]
                subject = found["within"] or found["nothing"] or _end_of(head)
                globs += self._thing(subject, f"{earlier},{head}")
            earlier = clause if "NAME" in clause else earlier
        return globs

    def asked_for(self) -> list[str]:
        asking = known.ASKING + f"|{known.ZH_ASKING}" * self.is_chinese
        globs = [name[1:] for name in self.names if name.startswith("@")]
        for clause in self.clauses:
            for found in re.finditer(asking, clause):
                thing = self._start_of(_around(found)[1])
                if re.match(r"(?: |the|file|一?下)*NAME", thing):  # not "fix the import of a.csv"
                    globs += self._names_in(thing)
        return globs

    def _mask(self, found: re.Match[str]) -> str:
        quoted, word = found[1], found[2] or ""
        if quoted and (len(quoted.split()) > 3 or "'" in quoted):  # a quoted sentence
            return re.sub(WORD, self._mask, quoted)
        if bold := re.fullmatch(r"\*\*([^*/]+)\*\*(\.?)|\*\*(\w+)|(\w+)\*\*", word):
            return re.sub(WORD, self._mask, "".join(bold.groups("")))
        name = quoted or word.rstrip(".")
        if re.fullmatch(r"(?i)(?:open|read|send|edit|and)(?:/[a-z]+)+(?<!s)", name):
            return name.lower().replace("/", " or ")
        if not quoted and not (re.search(r"[./*\\]", name) and re.search(r"[^\W\d]", name)):
            return found[0].lower()
        self.names.append(name.replace("\\", "/"))
        return f" NAME{len(self.names) - 1} {word[len(name) :]}".replace(" .", ". ")

    def _object_of(self, verb: re.Match[str], earlier: str) -> list[str]:
        """Globs for what a negated verb forbids."""
        head, tail = _around(verb)
        is_addressed = re.search(known.ADDRESSED, verb[0]) or not verb[0].isascii()
        if not is_addressed and re.search(known.SUBJECT, head):
            return []
        if re.search(known.VAGUE_VERB, verb[0]):
            tail = re.split(known.PLACE, tail)[0]
        is_order = is_addressed or verb[0].startswith(",") or re.search(known.ORDER, head)
        return self._thing(self._start_of(tail), f"{earlier},{head}" if is_order else "")

    def _start_of(self, tail: str) -> str:
        """The words that a verb is about."""
        end = known.END + f"|{known.ZH_END}" * self.is_chinese
        tail = re.sub(r", (?:which|it) [^,]*(?=, (?:or|nor|and) +NAME)", "", tail)
        return re.split(end, tail.lstrip(":, ") if re.match(" ?:", tail) else tail, maxsplit=1)[0]

    def _thing(self, phrase: str, earlier: str) -> list[str]:
        """Globs for what the phrase names, or else for what it points back to."""
        globs = [*self._names_in(phrase), *self._described(phrase)]
        pronoun = known.PRONOUN + f"|{known.ZH_PRONOUN}" * self.is_chinese
        if "NAME" not in phrase and re.search(pronoun, phrase):
            globs += self._names_in(_end_of("".join(re.findall(r"^.*NAME\d+", earlier))))
            globs += [] if phrase.strip() else self._described(earlier.rpartition(",")[2])
        return globs

    def _names_in(self, phrase: str) -> list[str]:
        names = [self.names[int(number)].lstrip("@") for number in re.findall(r"NAME(\d+)", phrase)]
        if re.search(f"files|any|{known.ZH_FILE}", phrase):  # "the .csv files"
            names += [f"*{name}" for name in names if re.fullmatch(r"\.\w+", name)]
        with suppress(ValueError):
            return [glob for name in names for glob in expand_braces(name)]
        return names

    def _described(self, phrase: str) -> list[str]:
        """Globs for plain words: "the data folder", "any CSV files", "the tests"."""
        if self.is_chinese:
            phrase = re.sub(known.ZH_FILE, " file ", re.sub(known.ZH_FOLDER, " folder ", phrase))
            phrase = re.sub(f"{known.ZH_FILLERS}|(?<=[a-z])(?=[{HAN}])", " ", phrase)
        words = [word for word in re.findall(r"\w[\w-]*", phrase) if word not in known.FILLERS]
        globs = []
        for word, noun in zip(words, [*words[1:], ""], strict=False):
            if noun in known.FILE_NOUNS:
                globs += [word, f"{word}.*", f"{word}s.*", f"*.{word}"]
            elif noun in known.FOLDER_NOUNS or "_" in word or word.endswith("file"):
                globs.append(word)
        if len(words) == 1 or " or " in phrase:
            globs += [*words, *(f"*.{word[:-1]}" for word in words if word.endswith("s"))]
        nouns = known.FILE_NOUNS | known.FOLDER_NOUNS
        return [glob for glob in globs if "NAME" not in glob and glob not in nouns]


def _around(found: re.Match[str]) -> tuple[str, str]:
    clause, (start, end) = found.string, found.span()
    return clause[max(start - MAX_CLAUSE_CHARS, 0) : start], clause[end : end + MAX_CLAUSE_CHARS]


def _end_of(head: str) -> str:
    """The last part of a clause, with the whole of a list of names that it ends in."""
    *rest, part = re.split(r",|\b(?:but|because|since)\b", head.rstrip(", "))
    while (
        rest
        and re.match(r" ?(?:(?:and|or) )?NAME", part)
        and re.fullmatch(r" ?NAME\d+ ?", rest[-1])
    ):
        part = f"{rest.pop()},{part}"
    return part


def _regex(glob: str) -> str:
    return re.sub(r"(?:\\\*){2,}/?", ".*", re.escape(glob)).replace(r"\*", "[^/]*")
