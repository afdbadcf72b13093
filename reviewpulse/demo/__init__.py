"""The demo: its sample, and the order in which it runs the other commands."""
