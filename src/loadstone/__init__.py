"""Gets files into PostgreSQL and Greenplum, on time, and accounts for every row."""
