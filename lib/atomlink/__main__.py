"""`python -m atomlink`."""

from atomlink.cli import main

main()
