"""Jobs whose steps pass control along hops, in order."""
