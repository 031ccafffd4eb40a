"""Who may sign in, and what each has done."""
