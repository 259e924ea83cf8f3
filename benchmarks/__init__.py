"""TorchRL's benchmark suite: plain asv classes, one module for each area of the library."""

import os
import sys

# These libraries read their settings once, on import, so no `setup` can choose them.
os.environ.setdefault("MUJOCO_GL", "disable")
os.environ["COMPOSITE_LP_AGGREGATE"] = "0"
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["MKL_NUM_THREADS"] = "1"
os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"

# Spawned workers unpickle env factories from this package, and unmodified asv keeps it off the
# path that they inherit. It goes last, where it can shadow nothing.
sys.path.append(os.path.dirname(os.path.dirname(__file__)))
