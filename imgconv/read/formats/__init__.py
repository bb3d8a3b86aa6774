"""One decoder per family of image formats, imported when a file needs it."""
