"""What the console and the commands do with jobs: list, import, preview and act on them."""
