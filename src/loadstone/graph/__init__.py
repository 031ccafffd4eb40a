"""What workflows and transformations share: a document of steps and hops, variables, checks and a report."""
