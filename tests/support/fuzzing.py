import os

# Each round is seeded by its number, so more rounds only add cases.
ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "200"))
