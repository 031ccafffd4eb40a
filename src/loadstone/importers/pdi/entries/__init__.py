"""A job's entries, each as workflow steps."""
