import pytest

from vivace.workspace.definitions import LANGUAGES, Definition, definitions, outline

OUTLINES = {
    "a.py": (
        "X = 1\n\n# Why.\n@cache(\n    1)\ndef f():\n    def inner(): ...\n\n"
        "class C:\n    # How.\n    async def m(self):\n        return 'é😀'\n",
        "3-7 f\n9-12 C\n 10-12 m",
    ),
    "umd.js": (
        "(function (root) {\n/**\n Doc.\n */\nfunction a() {}\nconst b = () =>\n  1;\n"
        "A.prototype.c = function () {};\nx = {d: () => 1, e() {}};\n})(this);\n",
        "2-5 a\n6-7 b\n8-8 A.prototype.c\n9-9 d\n9-9 e",
    ),
    "a.test.ts": (
        "describe('sum', () => {\n  it.each([1])('adds', async () => {\n  });\n});\n",
        "1-4 describe 'sum'\n 2-3 it.each 'adds'",
    ),
    "A.TSX": (
        "interface P {}\nexport const A = memo((p: P) => <b/>);\nexport default () => 1;\n"
        "class B {\n  @on()\n  c = () => 1;\n}\n",
        "1-1 P\n2-2 A\n3-3 default\n4-7 B\n 5-6 c",
    ),
    "a.go": (
        "package a\n// A is.\ntype A struct{}\nfunc (a *A) B() {\n}\nfunc c() {}\n",
        "2-3 A\n4-5 A.B\n6-6 c",
    ),
    "a.rs": (
        "mod x;\n#[derive(Debug)]\nstruct A<T>(T);\nimpl<T> X for A<T> {\n  /// B.\n"
        "  fn b() {}\n}\n",
        "2-3 A\n4-7 A\n 5-6 b",
    ),
    "A.java": ("class A {\n  A() {}\n  @Test\n  void b() {}\n}\n", "1-5 A\n 2-2 A\n 3-4 b"),
    "a.c": (
        "#define M(x) x\ntypedef struct {\n} S;\nint x; /* x */\nstatic char *\nf(struct t a){}\n",
        "1-1 M\n2-3 S\n5-6 f",
    ),
    "a.cpp": (
        "namespace n {\ntemplate <class T>\nclass A {\n  int &b() {}\n};\nvoid A::c() {}\n}\n",
        "2-5 A\n 4-4 b\n6-6 A::c",
    ),
    "a.cs": ("namespace N;\nclass A {\n  void B() {}\n}\n", "2-4 A\n 3-3 B"),
    "a.rb": (
        "class A\n  def b; end\nend\nit 'works' do\nend\n",
        "1-3 A\n 2-2 b\n4-5 it 'works'",
    ),
    "a.php": ("<?php\nclass A {\n  function b() {}\n}\n", "2-4 A\n 3-3 b"),
    "a.kt": ("class A {\n  fun b() {}\n}\nfun A.c() = 1\n", "1-3 A\n 2-2 b\n4-4 c"),
    "a.swift": ("struct A {\n  func b() {}\n}\n", "1-3 A\n 2-2 b"),
    "a.scala": ("object A {\n  def b = 1\n}\n", "1-3 A\n 2-2 b"),
    "a.lua": ("-- B.\nfunction a.b() end\n", "1-2 a.b"),
    "a.sh": ("f() {\n  true\n}\n", "1-3 f"),
}


@pytest.mark.parametrize("name", OUTLINES)
def test_the_outline_of_each_language(name):
    text, expected = OUTLINES[name]
    assert outline(definitions(name, text)) == expected


def test_a_definition_knows_its_parent_and_its_head():
    assert definitions("a.py", OUTLINES["a.py"][0])[1:] == [
        Definition("C", "", 9, 12, 9, has_children=True),
        Definition("m", "C", 10, 12, 11),
    ]


def test_a_long_function_is_looked_into():
    text = "def outer():\n    def inner(): ...\n" + "    x = 1\n" * 80
    assert outline(definitions("a.py", text)) == "1-82 outer\n 2-2 inner"


def test_an_unknown_language_has_no_definitions():
    assert definitions("notes.txt", "def f(): ...") == []


@pytest.mark.parametrize("language", LANGUAGES, ids=lambda language: language.name)
def test_broken_code_gives_lines_within_the_text(language):
    for text, _ in OUTLINES.values():
        for cut in (text, text[: len(text) // 2], text[len(text) // 2 :], ""):
            for one in definitions("a" + language.extensions.split()[0], cut):
                assert 1 <= one.first <= one.head <= one.last <= cut.count("\n") + 1
