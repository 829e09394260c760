"""Which encoding a file's bytes are in, and how changed text goes back into it."""

import codecs
from collections.abc import Sequence
from contextlib import suppress

UTF_8 = "utf_8"
SETTING = "tools.fileEncodings"
# The library knows a hundred, and takes short texts for ones that nobody saves files in.
# Of those that it rates alike, the earliest here is taken.
COMMON = (
    *("cp1252", "cp1251", "cp1250", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("koi8_r", "gb18030", "cp932", "cp949", "big5", "cp950", "euc_jp"),
)
WIDE = ("utf_16", "utf_32")  # the library takes these only with a byte-order mark
WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)


def encoding_of(data: bytes, listed: Sequence[str] = ()) -> str:
    """Returns the codec to read the bytes with. It is UTF-8 if that fits, or if nothing does."""
    with suppress(UnicodeDecodeError):
        data.decode(errors="replace" if data.startswith(codecs.BOM_UTF8) else "strict")
        return UTF_8
    from charset_normalizer import from_bytes
    from charset_normalizer.utils import iana_name

    # What the user has listed is taken even if the text looks odd in it.
    tolerance = float("inf") if listed else 0.2
    names = [iana_name(name, strict=False) for name in (*WIDE, *(listed or COMMON))]
    matches = from_bytes(data, cp_isolation=names, threshold=tolerance)
    fits = {
        name: match for name in names for match in matches if name in match.could_be_from_charset
    }
    # The library's own `best` settles a tie by the alphabet, which reads short Chinese as Korean.
    best = min(fits, key=fits.__getitem__, default=UTF_8)
    if best in WIDE:  # writing needs the byte order, which the library keeps
        return best + ("_le" if data.startswith(codecs.BOM_UTF16_LE) else "_be")
    return best


def is_guess(encoding: str) -> bool:
    return not encoding.startswith("utf_")


def guess_note(encoding: str) -> str:
    """Names a guessed encoding, and the way to correct it. Empty if it is no guess."""
    note = (
        f"Its encoding is guessed to be {encoding}; the setting {SETTING} can name the right one."
    )
    return note if is_guess(encoding) else ""


def encoded(text: str, encoding: str, before: bytes) -> bytes:
    """Encodes a file's new text. Raises UnicodeEncodeError.

    A line that stays keeps its bytes, since Shift-JIS and Big5 have two codes for some characters.
    """
    data = text.encode(encoding, "surrogateescape")
    if not is_guess(encoding):
        return data
    kept = {line.decode(encoding, "surrogateescape"): line for line in before.split(b"\n")}
    lines = zip(text.split("\n"), data.split(b"\n"), strict=True)
    return b"\n".join(kept.get(line, new) for line, new in lines)
