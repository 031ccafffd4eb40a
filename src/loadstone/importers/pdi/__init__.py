"""Pentaho Data Integration's .kjb and .ktr files. Its quirks stay here, as settings and expressions."""
