"""Writing the files that come from the features' operations: `make generate`."""
