"""The store, accounts, secrets, the queue and its workers."""
