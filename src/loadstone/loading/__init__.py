"""The load: files to batches to a table, with rejects and receipts."""
