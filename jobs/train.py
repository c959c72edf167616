"""horovodrun --gloo -H HOSTS python jobs/train.py [OPTIONS OF `atomlink train`]

With --set workers.launcher=spark --workers N, spark-submit runs it on the executors instead.
"""

import sys

from atomlink.cli import main

main(["train", *sys.argv[1:]])
