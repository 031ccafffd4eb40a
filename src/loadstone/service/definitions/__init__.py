"""What is saved about a job: its versions, its schedule and its notices."""
