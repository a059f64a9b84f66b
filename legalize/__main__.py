"""`python -m legalize` is the `legalize` command."""

from legalize.cli import main

if __name__ == "__main__":
    main()
