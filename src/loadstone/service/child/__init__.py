"""What runs in a child process, with only the rights of a job's owner and no way into the store."""
