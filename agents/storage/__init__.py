"""What is kept on disk, and how to tell whether it still applies."""
