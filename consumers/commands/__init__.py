"""Command-line entry points. `--help` loads them all, so each imports its work only when it runs."""
