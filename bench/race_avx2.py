"""The race as on a CPU that stops at AVX2: einsmith, every peer and the callers all keep to that.

It takes the arguments of ../shared/race/race, or the word `solves` and those of that race.
"""

import importlib
import os
import subprocess
import sys
from typing import Any

from racing import RACE

PEER_LIMITS = {
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "LIBXSMM_TARGET": "hsw",
    "OPENBLAS_CORETYPE": "Haswell",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
}


def main() -> int:
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(RACE))
    program = sys.argv.pop(1) if sys.argv[1:2] == ["solves"] else "cli"
    cli, toolchain = (importlib.import_module(f"racelib.{x}") for x in (program, "toolchain"))
    toolchain.FLAGS.append("-mno-avx512f")
    run = subprocess.run

    def limited(command: list[str], **options: Any) -> Any:
        if str(command[0]).endswith("/einsmith") and command[1] == "build":
            command = [*command, "--target", "avx2"]
        return run(command, **options | {"env": options.get("env", os.environ) | PEER_LIMITS})

    subprocess.run = limited  # type: ignore[assignment]
    return int(cli.main())


if __name__ == "__main__":
    sys.exit(main())
