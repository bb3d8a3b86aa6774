"""Finding sources, and reading images, tensors and label files."""
