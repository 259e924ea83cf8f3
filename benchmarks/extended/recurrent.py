"""Recurrent modules over trajectories that reset midway."""

import torch
from tensordict import TensorDict, TensorDictBase
from torchrl import modules

from ..support import compat, compiling, device
from ..support.about import ANY_DEVICE, About
from ..support.base import Extended, extended

STEPS = 128
INPUTS = 32
HIDDEN = 512
RESET_CHANCE = 0.03
STATES = {"gru": ["hidden"], "lstm": ["hidden0", "hidden1"]}


class Resets(Extended):
    """256 trajectories of 128 steps with 3% resets, which each backend handles in its own way."""

    params = (list(STATES), ["pad", "scan", "triton"], ["eager", "compiled"])
    param_names = ("cell", "backend", "mode")
    timeout = compiling.TIMEOUT
    rows = 256

    def about(self, cell: str, backend: str, mode: str) -> About:
        compiles = mode == "compiled"
        grid = f"b256-t128-i32-h512-{'cudnn' if backend == 'pad' else backend}-{compiles}-0-{cell}"
        return extended(
            f"test_rnn_rollout_with_intermediate_resets[{grid}]",
            devices=["cuda"] if backend == "triton" else ANY_DEVICE,
            compiles=compiles,
        )

    def setup(self, cell: str, backend: str, mode: str) -> None:
        if backend == "triton":
            device.require_cuda("the triton backend")
        where = device.start()
        kind = getattr(modules, f"{cell.upper()}Module")
        compat.require_argument(kind, "recurrent_backend")
        self.module = kind(
            input_size=INPUTS,
            hidden_size=HIDDEN,
            in_keys=["obs", *STATES[cell]],
            out_keys=["feat", *(("next", state) for state in STATES[cell])],
            default_recurrent_mode=True,
            recurrent_backend=backend,
            device=where,
        )
        shape = (self.rows, STEPS)
        resets = torch.rand(*shape, 1) < RESET_CHANCE
        resets[:, 0] = False
        states = {state: torch.zeros(*shape, 1, HIDDEN) for state in STATES[cell]}
        content = {"obs": torch.randn(*shape, INPUTS), "is_init": resets, **states}
        self.batch = TensorDict(content, shape, device=where)
        self.time_forward()
        if {"eager": False, "compiled": True}[mode]:
            self.module = torch.compile(self.module)
            for _ in range(2):
                self.time_forward()

    def time_forward(self, *_: str) -> TensorDictBase:
        with torch.inference_mode():
            return device.finished(self.module(self.batch.copy()))
