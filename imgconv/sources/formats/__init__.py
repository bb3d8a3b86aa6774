"""A file for each kind of input that holds or names many images."""
