"""What a user's work may reach, and the process that is held to it."""
