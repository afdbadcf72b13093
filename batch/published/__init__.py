"""The three published methods that reviewpulse grew from."""
