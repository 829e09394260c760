"""Records the exit status of every command in a shell line, without changing what it does."""

import tempfile

END = b"end"


class StatusLog:
    """An unnamed file to which bash's traps write. The shell inherits its descriptor.

    The DEBUG trap runs before each simple command, when PIPESTATUS still describes the pipeline
    before. It does not run in a subshell, so the caller must not rely on it for lines with one.
    """

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives until `close`)
        self.descriptor = self._file.fileno()

    def traced(self, line: str) -> str:
        """The line with the traps in front, on the same row so that line numbers stay right."""
        record = f'echo "${{PIPESTATUS[*]}}" >&{self.descriptor}'
        end = f"{record}; echo {END.decode()} >&{self.descriptor}"
        return f"trap '{end}' EXIT; trap '{record}' DEBUG; {line}"

    def read(self) -> tuple[int, ...]:
        """The statuses, some of them repeated. Empty if the record is not whole."""
        self._file.seek(0)
        words = self._file.read().split()
        is_whole = words[-1:] == [END] and all(word.isdigit() for word in words[:-1])
        return tuple(map(int, words[:-1])) if is_whole else ()

    def close(self) -> None:
        self._file.close()
