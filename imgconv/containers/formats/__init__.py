"""A tensor format to a file, reader and writer together."""
