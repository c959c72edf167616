"""What the commands do. Work whose inputs and settings are unchanged is skipped, and heavy libraries load late."""
