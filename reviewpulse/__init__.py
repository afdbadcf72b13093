"""What all parts agree on: the review, settings, the Redis layout, the shell and the local services."""
