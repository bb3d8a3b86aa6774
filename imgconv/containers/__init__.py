"""A tensor format to a file, with manifests and staging."""
