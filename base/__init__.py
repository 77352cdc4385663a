"""What every layer shares: errors, strict CBOR, private files, signals, tasks and progress."""
