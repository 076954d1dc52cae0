"""The `sqlnb` process."""

import atexit
import gc

from sqlnb import cli


def main() -> None:
    # A short command would spend a quarter of its time looking for garbage among its imports.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    cli.main()


if __name__ == "__main__":
    main()
