"""The stacks that reviewpulse is measured against. They run in an environment of their own."""
