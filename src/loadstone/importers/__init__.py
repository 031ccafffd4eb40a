"""Other tools' job files to Loadstone documents."""
