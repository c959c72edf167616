"""People's verdicts, tied to rows and concepts, and merged."""
