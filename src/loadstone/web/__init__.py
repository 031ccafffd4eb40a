"""The HTTP API and the console's files: parse, call, present."""
