"""spark-submit [SPARK OPTIONS] jobs/run.py [OPTIONS OF `atomlink run`]"""

import sys

from atomlink.cli import main

main(["run", *sys.argv[1:]])
