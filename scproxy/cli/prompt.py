"""The line at the bottom of a terminal where the user types, with history and completion.

It lives in a thread of its own, so a slow terminal delays nothing else. Whatever is printed meanwhile must go through
`print_above`, which keeps the line whole. The history stays in memory, since it holds places.
"""

import asyncio
import sys
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TextIO

from prompt_toolkit import PromptSession
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.output import create_output
from prompt_toolkit.output.vt100 import Vt100_Output
from prompt_toolkit.shortcuts import CompleteStyle

from scproxy.cli import job_control
from scproxy.text import printable

# Each action, and what may follow it.
Completions = Callable[[], Mapping[str, Sequence[str]]]

_MARK = "> "
_MENU_ROWS = 6
# How long the end of a command waits for a terminal that takes no output.
_CLOSING_S = 0.5
_LOOK_AGAIN_S = 0.02
# Drawing holds the interpreter for milliseconds, and traffic must not wait that long for its turn.
_THREAD_TURN_S = 0.0002


class Prompt:
    def __init__(
        self,
        terminal: TextIO,
        *,
        on_line: Callable[[str], None],
        on_end: Callable[[], object] | None,
        completions: Completions,
    ) -> None:
        """`on_line` and `on_end` are called in the prompt's thread. Ctrl-D is the end."""
        self._on_line = on_line
        self._on_end = on_end
        self._status = ""
        self._is_closed = False
        self._has_ended = threading.Event()
        self._loop = asyncio.new_event_loop()

        # A stream of its own: a blocked write holds the stream's lock, and Python needs that of stderr to exit.
        stream = open(terminal.fileno(), "w", encoding=terminal.encoding, errors="replace", closefd=False)  # noqa: SIM115
        output = create_output(stream)
        if isinstance(output, Vt100_Output):
            output.enable_cpr = False  # The terminal's answer could arrive after we have ended, in the shell.
        self._session = PromptSession[None](
            message=self._message,
            completer=_ActionCompleter(completions),
            complete_while_typing=False,
            complete_style=CompleteStyle.MULTI_COLUMN,
            reserve_space_for_menu=_MENU_ROWS,
            key_bindings=self._key_bindings(),
            erase_when_done=True,
            output=output,
        )
        self._session.default_buffer.accept_handler = self._accept

    def run(self) -> None:
        """Until `close`."""
        sys.setswitchinterval(_THREAD_TURN_S)
        try:
            self._loop.run_until_complete(self._show_while_in_foreground())
        except (EOFError, OSError):  # The terminal has gone.
            self._end_input()
        finally:
            self._has_ended.set()

    def close(self) -> None:
        self._is_closed = True
        self._loop.call_soon_threadsafe(self._leave_screen)
        self._has_ended.wait(_CLOSING_S)

    def print_above(self, text: str) -> bool:
        """Waits until the terminal has the text. False if the prompt has ended, and nothing was printed.

        It also prints for a job in the background, so that no other thread writes while the prompt comes back.
        """
        if self._has_ended.is_set():
            return False
        printed = threading.Event()
        self._loop.call_soon_threadsafe(self._print, text, printed)
        while not self._has_ended.is_set():
            if printed.wait(_LOOK_AGAIN_S):
                break
        return printed.is_set()

    def show_status(self, status: str) -> None:
        """A line, such as a progress bar, that stays just above the typed one."""
        if status != self._status:
            self._status = status
            self._session.app.invalidate()

    async def _show_while_in_foreground(self) -> None:
        while not self._is_closed:
            if job_control.is_in_background():
                await asyncio.sleep(job_control.BACKGROUND_RETRY_S)
                continue
            await self._session.app.run_async(self._on_shown, handle_sigint=False)
            if not self._is_closed:
                job_control.suspend()

    def _message(self) -> str:
        return f"{self._status}\n{_MARK}" if self._status else _MARK

    def _on_shown(self) -> None:
        self._loop.call_soon(job_control.keep_interrupt_keys)  # After the prompt has set its own mode.
        if self._is_closed:
            self._leave_screen()

    def _print(self, text: str, printed: threading.Event) -> None:
        app = self._session.app
        with suppress(OSError):
            if app.is_running:
                app.renderer.erase()
                app.output.enable_autowrap()
            app.output.write_raw(text)
            app.output.flush()
        app.invalidate()
        printed.set()

    def _accept(self, buffer: Buffer) -> bool:
        """Returns whether the text stays on the line. A paste may hold several lines, and empty ones."""
        lines = [line for line in buffer.text.splitlines() if line.strip()]
        for line in lines or [""]:
            self._on_line(line)
        return False

    def _end_input(self) -> None:
        if self._on_end:
            self._on_end()

    def _leave_screen(self) -> None:
        app = self._session.app
        if app.is_running and not app.is_done:
            app.exit()

    def _key_bindings(self) -> KeyBindings:
        keys = KeyBindings()

        @keys.add("c-c")
        def interrupt(_: KeyPressEvent) -> None:
            job_control.interrupt()

        @keys.add("c-z")
        def suspend(_: KeyPressEvent) -> None:
            self._leave_screen()

        @keys.add("c-d")
        def delete_or_end(event: KeyPressEvent) -> None:
            if event.current_buffer.text:
                event.current_buffer.delete()
            else:
                self._end_input()

        return keys


class _ActionCompleter(Completer):
    def __init__(self, completions: Completions) -> None:
        self._completions = completions

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterable[Completion]:
        arguments = self._completions()
        action, space, argument = document.text_before_cursor.lstrip().partition(" ")
        begun = argument if space else action
        choices = arguments.get(action, ()) if space else arguments
        for choice in choices:
            if choice.startswith(begun):
                yield Completion(choice, start_position=-len(begun), display=printable(choice))
