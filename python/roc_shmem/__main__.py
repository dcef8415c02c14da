"""python -m roc_shmem COMMAND: the commands of the installation in this package."""

import os
import sys

from . import PREFIX

COMMANDS = ("cc", "hipcc", "info", "perf", "run")

if sys.argv[1:] == ["prefix"]:
    print(PREFIX)
elif sys.argv[1:] == ["aliases"]:
    print(PREFIX / "aliases")
elif sys.argv[1:] and sys.argv[1] in COMMANDS:
    program = PREFIX / "bin" / f"roc_shmem-{sys.argv[1]}"
    os.execv(program, [str(program), *sys.argv[2:]])
else:
    sys.exit(f"usage: python -m roc_shmem {'|'.join(COMMANDS)} [ARGUMENT...], or python -m roc_shmem prefix|aliases")
