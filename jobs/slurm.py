"""srun python jobs/slurm.py train|evaluate [OPTIONS OF THAT COMMAND]

Each of srun's tasks becomes one of Horovod's workers.
"""

import sys

from atomlink.cli import main
from atomlink.distributed.slurm import as_rank
from atomlink.errors import AtomlinkError

try:
    with as_rank():
        main(sys.argv[1:])
except (AtomlinkError, OSError) as error:
    sys.exit(f"Error: {error}")
