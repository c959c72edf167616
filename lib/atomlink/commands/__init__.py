"""What the commands do. Work that is up to date is skipped, and heavy libraries load late."""
