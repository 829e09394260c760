from support.server import Forever, chunk, say, shell


def test_the_newest_text_stays_in_sight_when_lines_wrap(terminal, server):
    code = "".join(f"line{n} {'x宽' * 60}\n" for n in range(20))
    server.play([chunk(content=f"```js\n{code}LATEST"), Forever()])
    screen = terminal(columns=70, rows=24)
    screen.send("Go")
    assert "Working" in screen.expect("LATEST").text


def test_every_answer_is_in_sight_when_a_long_command_is_asked_about(terminal, server):
    server.play(shell("touch " + " ".join(f"file_number_{n}" for n in range(150))))
    screen = terminal("--approval-mode", "default", columns=70, rows=24)
    screen.send("Go")
    text = screen.expect("4. No").text
    assert "file_number_149)" in text
    assert "in this project: list 1 above" in text


def test_code_that_opens_on_a_bullet_ends_at_its_fence(terminal, server):
    server.play(say("- ```sh\n  ls -l\n  ```\n- **after** it\n"))
    screen = terminal(rows=24)
    screen.send("Go")
    text = screen.expect("1 round").text
    assert "ls -l" in text
    assert "• after it" in text


def test_a_narrow_table_loses_nothing(terminal, server):
    server.play(say(f"| A | B |\n|---|---|\n| {'Ж' * 60} | {'Щ' * 60} |\n"))
    screen = terminal(columns=40, rows=24)
    screen.send("Go")
    text = screen.expect("1 round").text
    assert (text.count("Ж"), text.count("Щ")) == (60, 60)
