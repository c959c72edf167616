"""horovodrun --gloo -H HOSTS python jobs/evaluate.py [OPTIONS OF `atomlink evaluate`]

With --set workers.launcher=spark --workers N, spark-submit runs it on the executors instead.
"""

import sys

from atomlink.cli import main

main(["evaluate", *sys.argv[1:]])
