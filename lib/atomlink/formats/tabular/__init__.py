"""Tables as people save them, and what they hold."""
