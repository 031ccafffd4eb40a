"""Jobs whose steps pass rows along hops, compiled to DuckDB."""
