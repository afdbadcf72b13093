"""`retrain`: from the topic to the archive, to a candidate model, through the gate, to the registry."""
