"""An image format to a file."""
