"""Echoes and buffers what is typed while the program loads. It must import almost nothing."""

import os
import select
import signal
import termios
import threading
from contextlib import suppress

from vivace.core.version import __version__

TITLE = f"\x1b[1mVivace {__version__}\x1b[0m\x1b[2m  /help for commands\x1b[0m\n"
CLEAR_LINE = "\r\x1b[K"
INPUT_FLAGS, LOCAL_FLAGS, SPECIAL_CHARACTERS = 0, 3, 6


class EarlyKeys:
    """Collects the keys typed during start-up. It always restores the terminal's modes."""

    def __enter__(self) -> "EarlyKeys":
        self._typed = b""
        self._modes = termios.tcgetattr(0)
        modes = termios.tcgetattr(0)
        modes[INPUT_FLAGS] &= ~termios.ICRNL
        modes[LOCAL_FLAGS] &= ~(termios.ECHO | termios.ICANON)
        modes[SPECIAL_CHARACTERS][termios.VMIN] = 1
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        termios.tcsetattr(0, termios.TCSANOW, modes)
        if select.select([0], [], [], 0)[0]:  # typed earlier still, when Enter came as a line feed
            self._typed = os.read(0, 4096).replace(b"\n", b"\r")
        os.write(1, f"{TITLE}\n> ".encode())
        self._stop_reader, self._stop_writer = os.pipe()
        self._thread = threading.Thread(target=self._echo, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(termios.error, OSError):  # the terminal may have gone
            self.stop()
            termios.tcsetattr(0, termios.TCSANOW, self._modes)

    def stop(self) -> bytes:
        """Erases the temporary prompt, and returns the raw bytes that were typed."""
        if self._thread.is_alive():
            os.close(self._stop_writer)
            self._thread.join()
            os.write(1, f"{CLEAR_LINE}\x1b[A".encode())
        return self._typed

    def _echo(self) -> None:
        with suppress(OSError):
            while select.select([0, self._stop_reader], [], [])[0] == [0] and (
                data := os.read(0, 4096)
            ):
                self._typed += data
                shown = ""
                for key in self._typed[-4096:].decode(errors="ignore"):
                    shown = shown[:-1] if key == "\x7f" else shown + key * key.isprintable()
                room = max(os.get_terminal_size(0).columns // 2 - 2, 1)  # each may be wide
                os.write(1, f"{CLEAR_LINE}> {shown[-room:]}".encode())
