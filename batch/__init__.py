"""Training, evaluation and Spark jobs."""
