"""Sources -> ordered, bounded, parallel conversion -> sink."""
