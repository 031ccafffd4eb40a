"""PostgreSQL and Greenplum."""
