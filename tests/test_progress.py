import io
import re
import time

import pytest
from rich.console import Console

from zoo import progress
from zoo.progress import counting, showing_on


@pytest.fixture
def eager(monkeypatch):
    monkeypatch.setattr(progress, "SILENT_SECONDS", 0)
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0.01)


def shown_while_counting(**console_options):
    screen = io.StringIO()
    console = Console(file=screen, width=100, **console_options)
    with showing_on(console), counting("[red]words", 2000, done=1000) as advance:
        advance(500)
        for _ in range(2000):
            if "left" in screen.getvalue():
                break
            time.sleep(0.01)
    return screen.getvalue()


def test_a_log_gets_plain_lines_with_the_rate_and_the_time_left(eager):
    line = r"\[red]words: 1,500/2,000  [\d,.]+ documents/s  \d:\d\d:\d\d left"
    assert re.fullmatch(line, shown_while_counting(force_terminal=False).splitlines()[-1])


def test_a_terminal_gets_a_bar_and_its_cursor_back(eager):
    shown = shown_while_counting(force_terminal=True, force_interactive=True, _environ={})
    assert all(part in shown for part in ("[red]words", "━", "1,500/2,000", "documents/s"))
    assert shown.rfind("\x1b[?25h") > shown.rfind("\x1b[?25l")


def test_quick_work_shows_nothing(capsys):
    with counting("words", 3) as advance:
        advance(3)
    assert capsys.readouterr() == ("", "")


def test_a_quiet_console_silences_only_its_own_block(eager, capsys):
    with showing_on(Console(quiet=True)), counting("hidden", 3):
        time.sleep(0.1)
    with counting("shown", 3):
        while not (printed := capsys.readouterr()).err:
            time.sleep(0.01)
    assert printed.out == ""
    assert printed.err.startswith("shown: 0/3")
