"""The process of the `vocabframe` command. It imports nothing before it can take a signal."""

import os
import signal
import sys
from typing import Any


def main() -> int:
    received: list[int] = []

    def stop(number: int, _: Any) -> None:
        received.append(number)
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, stop)
    signal.signal(signal.SIGTERM, stop)
    # Python drops an exception that strikes a finalizer, as one may during an import.
    sys.unraisablehook = lambda e: (
        os._exit(128 + received[0]) if received else sys.__unraisablehook__(e)
    )
    if sys.stderr is None:
        sys.stderr = open(os.devnull, "w")  # noqa: SIM115
    if sys.stdout is None:
        print("error: Standard output is closed. Send it to /dev/null instead.", file=sys.stderr)
        return 1
    try:
        from vocabframe.cli.main import main as run

        return run()
    except BaseException as error:  # a library may turn an interrupt into any error
        if not received and not isinstance(error, KeyboardInterrupt):
            raise
        print("interrupted", file=sys.stderr, flush=True)
        os._exit(128 + (received or [signal.SIGINT])[0])  # without waiting for threads that read
    finally:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


if __name__ == "__main__":
    sys.exit(main())
