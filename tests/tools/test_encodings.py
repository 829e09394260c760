"""Files in other encodings than UTF-8 are read and written in their own."""

import pytest

from vivace.config.load import load_config
from vivace.core.errors import ConfigError
from vivace.workspace.text_file import Files

from support.files import write

CODE = "/* {0} */\r\nint sum(int a, int b) {{\r\n    return a + b;\r\n}}\r\n"
SAMPLES = [
    ("gbk", "计算两个数的和", "返回结果"),
    ("shift_jis", "合計を計算する", "結果を返す"),
    ("big5", "計算兩個數的和", "返回結果"),
    ("euc_kr", "합계를 계산한다", "결과"),
    ("latin-1", "Größe prüfen", "café"),
    ("koi8-r", "Привет", "мир"),
    ("cp874", "สวัสดี", "โลก"),
    *((wide, "Größe", "和 😀") for wide in ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")),
]


@pytest.mark.parametrize(("encoding", "old", "new"), SAMPLES)
@pytest.mark.parametrize("form", ["replace", "after", "through", "write"])
async def test_each_form_of_change_keeps_the_encoding(
    call, tool_context, project, encoding, old, new, form
):
    is_wide = encoding.startswith("utf")
    tool_context.files = Files(["gbk" if is_wide else encoding])
    source = "\ufeff" * is_wide + CODE.format(old)
    write(project, {"a.c": source.encode(encoding)})
    read = (await call("read_file", file_path="a.c")).content
    text = CODE.format(old).replace("\r", "")
    assert read.endswith(text)
    assert ("tools.fileEncodings" in read) != is_wide
    added = f"{old} */\n// {new}"
    edits = {
        "replace": {"old_string": f"{old} */", "new_string": added},
        "after": {"old_string": old, "new_string": f"// {new}", "insert": "after"},
        "through": {"old_string": old, "new_string": added, "through": "*/"},
    }
    if form == "write":
        result = await call("write_file", file_path="a.c", content=text.replace(f"{old} */", added))
    else:
        result = await call("edit", file_path="a.c", **edits[form])
    wanted = source.replace("*/", f"*/\r\n// {new}")
    assert (project / "a.c").read_bytes() == wanted.encode(encoding)
    assert f"+// {new}" in result.shown and old in result.shown
    assert ("tools.fileEncodings" in result.content) != is_wide


async def test_with_no_setting_the_guess_is_named(call, project):
    text = CODE.format("初始化配置文件并检查参数是否正确，如果失败则返回一个负数") * 3
    write(project, {"a.c": text.encode("gbk")})
    note, rest = (await call("read_file", file_path="a.c")).content.split("\n", 1)
    assert "gb18030" in note and rest == text.replace("\r", "")


async def test_text_that_the_encoding_cannot_hold_is_refused(call, tool_context, project):
    tool_context.files = Files(["latin-1"])
    write(project, {"a": b"caf\xe9\n"})
    result = await call("edit", file_path="a", old_string="caf", new_string="和")
    assert result.error.code == "unencodable" and "和" in result.content
    assert (project / "a").read_bytes() == b"caf\xe9\n"


async def test_a_character_with_two_codes_keeps_its_own(call, tool_context, project):
    tool_context.files = Files(["cp932"])
    write(project, {"a": b"\xfb\xfc\nx\n"})
    assert b"\xfb\xfc".decode("cp932").encode("cp932") != b"\xfb\xfc"
    await call("edit", file_path="a", old_string="x", new_string="y")
    assert (project / "a").read_bytes() == b"\xfb\xfc\ny\n"


@pytest.mark.parametrize("data", [b"a\0b\0", b"\xff\xfea\0b", b"\xff\xfea\0\0\0b\0", b"\x89PNG\0"])
async def test_what_is_no_text_is_refused(call, project, data):
    write(project, {"a": data})
    assert (await call("read_file", file_path="a")).error.code == "binary"


@pytest.mark.parametrize("encoding", ["utf-16", "utf-32", "gbk"])
def test_the_files_that_users_write_may_be_in_any_encoding(project, encoding):
    settings = '// 项目的设置\r\n{"tools": {"approvalMode": "plan"}}'
    write(project, {".qwen/settings.json": settings.encode(encoding)})
    config = load_config(project, is_trusted=True)
    assert config.settings.tools.approval_mode == "plan"
    assert any("was read as" in text for text in config.warnings) == (encoding == "gbk")


def test_an_unknown_encoding_is_named(project):
    write(project, {".qwen/settings.json": {"tools": {"fileEncodings": ["gkb"]}}})
    with pytest.raises(ConfigError, match=r"tools\.fileEncodings: unknown encoding: gkb"):
        load_config(project, is_trusted=True)


@pytest.mark.parametrize(
    ("encoding", "comment"),
    [
        ("gbk", "计算两个数的和"),
        ("gbk", "主函数"),
        ("euc_kr", "합계를 계산한다"),
        ("cp932", "合計を計算する"),
    ],
)
async def test_a_short_comment_is_guessed_right(call, project, encoding, comment):
    write(project, {"a.c": CODE.format(comment).encode(encoding)})
    assert comment in (await call("read_file", file_path="a.c")).content


async def test_a_western_file_takes_a_letter_that_it_did_not_have(call, project):
    write(project, {"a.c": CODE.format("Größe prüfen").encode("cp1252")})
    assert not (await call("edit", file_path="a.c", old_string="prüfen", new_string="à")).error
    assert (project / "a.c").read_bytes() == CODE.format("Größe à").encode("cp1252")
