"""`python -m isobit` is the `isobit` command."""

from ._command import main

if __name__ == "__main__":
    main()
