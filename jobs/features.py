"""spark-submit [SPARK OPTIONS] jobs/features.py [OPTIONS OF `atomlink features`]"""

import sys

from atomlink.cli import main

main(["features", *sys.argv[1:]])
