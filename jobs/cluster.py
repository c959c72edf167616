"""spark-submit [SPARK OPTIONS] jobs/cluster.py [OPTIONS OF `atomlink cluster`]"""

import sys

from atomlink.cli import main

main(["cluster", *sys.argv[1:]])
