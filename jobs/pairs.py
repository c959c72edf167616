"""spark-submit [SPARK OPTIONS] jobs/pairs.py [OPTIONS OF `atomlink pairs`]"""

import sys

from atomlink.cli import main

main(["pairs", *sys.argv[1:]])
