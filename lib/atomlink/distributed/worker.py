"""One rank under the local launcher: `python -m atomlink.distributed.worker FOLDER`."""

import os
import pickle
import sys
import threading
from pathlib import Path

from atomlink.distributed.rank_process import run_here
from atomlink.errors import AtomlinkError


def main(folder: Path) -> int:
    job, settings = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_launcher, daemon=True).start()
    outcome: object
    try:
        outcome = run_here(job, settings)
    except AtomlinkError as error:
        outcome = error
    except OSError as error:
        outcome = AtomlinkError(str(error))
    (folder / f"outcome-{os.environ['HOROVOD_RANK']}").write_bytes(pickle.dumps(outcome))
    return outcome.exit_status if isinstance(outcome, AtomlinkError) else 0


def _end_with_launcher() -> None:
    """The launcher holds our stdin open, so its end shows that the launcher was killed."""
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    if status := main(Path(sys.argv[1])):
        os._exit(status)  # Horovod's orderly shutdown would wait for ranks that may be gone.
