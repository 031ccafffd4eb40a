"""What every kind of job shares: documents, parameters, events and the context of a run."""
