"""spark-submit [SPARK OPTIONS] jobs/ingest.py [OPTIONS OF `atomlink ingest`]"""

import sys

from atomlink.cli import main

main(["ingest", *sys.argv[1:]])
