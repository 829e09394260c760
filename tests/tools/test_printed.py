import pytest

from vivace.tools.printed import Sources, seen_in

from support.files import write

FILES = {
    "a.c": "\ufeffint a;\r\n}\r\n\r\nint b;\r\n}\r\nint shared;\r\n",
    "my src/b-1.c": "int shared;\nint c;\n}\n",
}


@pytest.mark.parametrize(
    ("line", "output", "expected"),
    [
        ("cat -n a.c", "     1\t\ufeffint a;\r\n     2\t}\r\n", {"a.c": ((1, 2),)}),
        ("sed -n 2,5p a.c", "}\n\nint b;\n}\n", {"a.c": ((2, 5),)}),
        ("sed -n 2p a.c", "}\n", {}),  # it could be line 5
        ("sed s/b/B/ a.c", "int a;\n}\n\nint B;\n}\n", {"a.c": ((1, 3),)}),
        ("grep -n } a.c", "2:}\n5:}\n", {"a.c": ((2, 2), (5, 5))}),
        ("grep -on int a.c", "1:int\n", {}),
        ("grep -rl int .", "./a.c\n", {}),
        ("echo 'int b;'", "int b;\n", {}),
        ("cd 'my src' && head -2 b-1.c", "int shared;\nint c;\n", {"b-1.c": ((1, 2),)}),
        ("head -0 a.c; head -2 */b-1.c", "int shared;\nint c;\n", {"b-1.c": ((1, 2),)}),
        ("rg -nA1 'c;'", "my src/b-1.c:2:int c;\nmy src/b-1.c-3-}\n", {"b-1.c": ((2, 3),)}),
        ("git diff", "+++ b/a.c\n@@ -3,2 +3,3 @@\n \n-old\n+int b;\n+stale\n", {"a.c": ((3, 4),)}),
        ("rg -n x", "a.c:99:int b;\n\0:1:\n" + "x" * 9_000 + ":1:\n", {}),
    ],
)
def test_only_the_lines_that_were_printed_are_found(project, line, output, expected):
    write(project, FILES)
    seen = seen_in(Sources(line, project).lines_in(output))
    assert {one.path.rpartition("/")[2]: one.spans for one in seen} == expected
