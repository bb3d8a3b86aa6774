"""The command line: parses flags, calls the API and prints. Nothing else prints or exits."""
