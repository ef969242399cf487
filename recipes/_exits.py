"""How every command ends early."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from recipes.core import printable
from zoo.errors import InputError


@contextmanager
def short_errors() -> Iterator[None]:
    """End bad input or Ctrl-C with one message and a non-zero status, without a traceback."""
    try:
        yield
    except InputError as error:
        message = " ".join([str(error), *getattr(error, "__notes__", ())])
        print(f"Error: {printable(message)}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        print("Interrupted. Run the same command again to go on.", file=sys.stderr)
        sys.exit(128 + signal.SIGINT)
