"""`python -m onlearn`, the same as `onlearn`."""

from onlearn.cli.main import main

if __name__ == "__main__":
    main(prog_name="onlearn")
