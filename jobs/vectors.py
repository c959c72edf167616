"""spark-submit [SPARK OPTIONS] jobs/vectors.py [OPTIONS OF `atomlink vectors`]"""

import sys

from atomlink.cli import main

main(["vectors", *sys.argv[1:]])
