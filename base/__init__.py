"""What every layer shares: errors, strict CBOR, private files, signals and progress."""
