"""Where the command starts, so that Ctrl-C is quiet during its imports too."""

import sys


def main() -> None:
    try:
        from logfolio import cli

        cli.main()
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
