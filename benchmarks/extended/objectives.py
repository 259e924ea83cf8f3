"""Losses and value transforms that are newer than the core set."""

from typing import Any

import torch
from tensordict import TensorDict, TensorDictBase
from tensordict.nn import TensorDictModule, TensorDictSequential
from torchrl import objectives
from torchrl.data import Unbounded

from .. import losses
from ..support import batches, compat, compiling, device, networks
from ..support.about import About
from ..support.base import Extended, extended

MODES = {"eager": False, "compiled": True}
QUANTILES = 25
BINS = 255


class TQC(losses.Loss):
    """`TQCLoss` with 5 critics of 25 quantiles, on 128 transitions: sorting and pairwise errors."""

    def about(self, mode: str, passes: str) -> About:
        core = super().about(mode, passes)
        return extended(core.upstream_ids[0], devices=core.devices, compiles=mode != "eager")

    def build(self, where: torch.device) -> losses.Built:
        loss_class = compat.present("torchrl.objectives", "TQCLoss")
        shared = networks.trunk(where)
        actor = networks.stochastic_actor(shared, where)
        head = networks.mlp(networks.HIDDEN + networks.ACTIONS, QUANTILES, 2, where)
        critic = TensorDictSequential(
            shared, TensorDictModule(head, ["hidden", "action"], ["state_action_value"])
        )
        batch = batches.transitions(where).exclude("done")
        batch["next", "terminated"] = batch["next", "done"].clone()
        critic(actor(batch.clone()))
        spec = Unbounded(shape=(networks.ACTIONS,))
        settings = {"num_qvalue_nets": 5, "top_quantiles_to_drop_per_net": 2}
        return loss_class(actor, critic, action_spec=spec, **settings), batch


class ValueTransform(Extended):
    """A million values squashed and restored, which a loss with scaled targets does each step."""

    params = (["symlog", "signed-hyperbolic"], list(MODES))
    param_names = ("transform", "mode")
    timeout = compiling.TIMEOUT

    def about(self, name: str, mode: str) -> About:
        return extended(f"test_value_transform_speed[{MODES[mode]}-{name}]", compiles=MODES[mode])

    def setup(self, name: str, mode: str) -> None:
        device.start_on_cpu()
        kind = {"symlog": "SymLog", "signed-hyperbolic": "SignedHyperbolic"}[name]
        self.transform = transform = compat.present("torchrl.modules", f"{kind}ValueTransform")()
        self.values = torch.randn(2**20)
        self.there_and_back: Any = lambda values: transform.inverse(transform(values))
        if MODES[mode]:
            self.there_and_back = compiling.whole_graph(self.there_and_back, "default")
        self.time_round_trip()

    def time_round_trip(self, *_: str) -> torch.Tensor:
        return self.there_and_back(self.values)


class DreamerV3Value(Extended):
    """DreamerV3's critic loss on 128 states, for its two-hot targets and its slow critic."""

    params = (list(MODES),)
    param_names = ("mode",)
    timeout = compiling.TIMEOUT

    def about(self, mode: str) -> About:
        return extended(f"test_dreamer_v3_value_speed[{MODES[mode]}]", compiles=MODES[mode])

    def setup(self, mode: str) -> None:
        device.start_on_cpu()
        loss_class = compat.present("torchrl.objectives", "DreamerV3ValueLoss")
        compat.require_argument(loss_class, "slow_critic_regularization")
        decode = compat.present("torchrl.modules", "SymExpTwoHot")(BINS)
        logits = networks.mlp(64, BINS, 2, torch.device("cpu"))
        critic = TensorDictSequential(
            TensorDictModule(logits, ["state", "belief"], ["state_value_logits"]),
            TensorDictModule(decode, ["state_value_logits"], ["state_value"]),
        )
        self.loss = loss_class(
            critic,
            value_loss="two_hot",
            discount_loss=False,
            num_value_bins=BINS,
            slow_critic_regularization=1.0,
        )
        objectives.SoftUpdate(self.loss, tau=0.02)  # without one, the loss warns on each call
        widths = {"state": 32, "belief": 32, "lambda_target": 1}
        self.batch = TensorDict({key: torch.randn(128, n) for key, n in widths.items()}, [128])
        self.loss(self.batch)
        if MODES[mode]:
            self.loss = torch.compile(self.loss)
        self.time_loss()

    def time_loss(self, *_: str) -> tuple[TensorDictBase, TensorDictBase]:
        return self.loss(self.batch)
