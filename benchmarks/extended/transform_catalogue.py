"""Each transform in a stepping env and on a sampled batch."""

from collections.abc import Callable
from typing import Any

import torch
from tensordict import TensorDict, TensorDictBase
from tensordict.nn import TensorDictModule
from torchrl import data, envs
from torchrl.envs import transforms as tr

from ..support import parts
from ..support.parts import ACT, BATCH, LANES, OBS, STEPS, Sensors
from ..support.recipes import Call, Family, Recipes, api
from ..support.sizes import sized

# A cheap transform is applied this often, so that it outweighs the step around it.
COPIES = 8
STATE, BOTH = ["observation"], ["observation", "velocity"]


def _many(make: Callable[[str], Any], env: Any = None) -> Any:
    """`make` gets a key that is free to write."""
    copies = tr.Compose(*(make(f"out{number}") for number in range(COPIES)))
    return envs.TransformedEnv(Sensors() if env is None else env, copies)


def _more(make: Callable[[str], Any], env: Any = None) -> Any:
    """Not for one that reads its parent's specs, whose set-up doubles with each copy."""
    return _one(tr.Compose(*(make(f"out{number}") for number in range(3 * COPIES))), env)


def _one(transform: Any, env: Any = None) -> Any:
    return envs.TransformedEnv(Sensors() if env is None else env, transform)


def _camera(*shape: int, dtype: torch.dtype = torch.float32) -> Sensors:
    return Sensors((4,), pixels=(255 * torch.rand(shape or (3, 84, 84))).to(dtype))


def _wide() -> Sensors:
    """A robot with many sensors."""
    return Sensors(**{f"sensor{number}": torch.randn(8) for number in range(32)})


def _sensors(first: int = 0, last: int = 32) -> list[str]:
    return [f"sensor{number}" for number in range(first, last)]


def _never(step: TensorDictBase) -> torch.Tensor:
    return torch.zeros(*step.shape, 1, dtype=torch.bool)


def _tokenizer() -> Any:
    return api("data.vla").UniformActionTokenizer(256, low=-1.0, high=1.0)


def _masked() -> Sensors:
    return Sensors(action=data.Categorical(ACT), action_mask=torch.ones(ACT, dtype=torch.bool))


IN_ENV = Recipes(
    {
        "ActionChunkTransform": lambda: _more(lambda _: tr.ActionChunkTransform(8)),
        "ActionDiscretizer": lambda: _one(tr.ActionDiscretizer(num_intervals=11)),
        "ActionMask": lambda: _more(lambda _: tr.ActionMask(), _masked()),
        "ActionScaling": lambda: _more(lambda _: tr.ActionScaling()),
        "ActionTokenizerTransform": lambda: _one(tr.ActionTokenizerTransform(_tokenizer())),
        "AutoResetTransform": lambda: tr.AutoResetEnv(Sensors(), tr.AutoResetTransform()),
        "BatchSizeTransform": lambda: _one(
            tr.BatchSizeTransform(reshape_fn=lambda td: td.reshape(LANES)), _wide()
        ),
        "BinarizeReward": lambda: _more(lambda out: tr.BinarizeReward(["reward"], [out])),
        "CatFrames": lambda: _more(lambda out: tr.CatFrames(4, -1, STATE, [out])),
        "CatFrames pixels": lambda: _one(tr.CatFrames(4, -3, ["pixels"]), _camera()),
        "CatTensors": lambda: _more(lambda out: tr.CatTensors(BOTH, out, del_keys=False)),
        "ClipTransform": lambda: _many(lambda _: tr.ClipTransform(BOTH, low=-1, high=1)),
        "ConditionalPolicySwitch": lambda: _more(
            lambda _: tr.ConditionalPolicySwitch(parts.policy(), lambda td: _never(td)[..., 0])
        ),
        "ConditionalSkip": lambda: _many(
            lambda _: tr.ConditionalSkip(lambda td: _never(td)[..., 0])
        ),
        "DTypeCastTransform": lambda: _one(
            tr.DTypeCastTransform(torch.float32, torch.float16, _sensors()), _wide()
        ),
        "DeviceCastTransform": lambda: _more(lambda _: tr.DeviceCastTransform("cpu", "cpu")),
        "DiscreteActionProjection": lambda: _one(
            tr.DiscreteActionProjection(ACT, 2 * ACT), Sensors(action=data.OneHot(ACT))
        ),
        "DoubleToFloat": lambda: _one(
            tr.DoubleToFloat(), Sensors(**{key: torch.randn(8).double() for key in _sensors()})
        ),
        "ExcludeTransform": lambda: _more(
            lambda out: tr.ExcludeTransform(f"sensor{out[3:]}"), _wide()
        ),
        "ExpandAs": lambda: _more(lambda out: tr.ExpandAs("reward", "observation", out)),
        "FiniteTensorDictCheck": lambda: _many(lambda _: tr.FiniteTensorDictCheck()),
        "FlattenAction": lambda: _one(
            tr.FlattenAction(-2, -1), Sensors(action=data.Bounded(-1, 1, (4, ACT)))
        ),
        "FlattenObservation": lambda: _more(
            lambda out: tr.FlattenObservation(-3, -1, ["pixels"], [out]), _camera()
        ),
        "FrameSkipTransform": lambda: _one(tr.FrameSkipTransform(4)),
        "GrayScale": lambda: _many(lambda out: tr.GrayScale(["pixels"], [out]), _camera()),
        "Hash": lambda: _one(
            tr.Hash(STATE, ["hash"], hash_fn=lambda x: (x > 0).sum(-1, keepdim=True))
        ),
        "InitTracker": lambda: _many(lambda out: tr.InitTracker(out)),
        "LastAction": lambda: _many(lambda out: tr.LastAction(out_keys=[out])),
        "LineariseRewards": lambda: _more(lambda out: tr.LineariseRewards(["reward"], [out])),
        "ModuleTransform": lambda: _many(
            lambda _: tr.ModuleTransform(
                module=parts.net(STATE, OBS, "velocity", OBS), no_grad=True
            )
        ),
        "MultiAction": lambda: _one(tr.MultiAction(stack_rewards=False)),
        "NextObservationDelta": lambda: _one(tr.NextObservationDelta(_sensors()), _wide()),
        "ObservationNorm": lambda: _many(
            lambda _: tr.ObservationNorm(torch.zeros(OBS), torch.ones(OBS), BOTH)
        ),
        "PermuteTransform": lambda: _more(
            lambda out: tr.PermuteTransform([-1, -3, -2], ["pixels"], [out]), _camera()
        ),
        "PolicyVersion": lambda: _more(lambda _: tr.PolicyVersion()),
        "RNDTransform": lambda: _one(tr.RNDTransform(parts.mlp(OBS, 64), parts.mlp(OBS, 64))),
        "RandomTruncationTransform": lambda: _one(
            tr.Compose(tr.StepCounter(), tr.RandomTruncationTransform(10**8, 10**9))
        ),
        "RemoveEmptySpecs": lambda: _more(lambda _: tr.RemoveEmptySpecs()),
        "RenameTransform": lambda: _one(
            tr.RenameTransform(_sensors(), [f"new_{key}" for key in _sensors()]), _wide()
        ),
        "RewardClipping": lambda: _more(lambda out: tr.RewardClipping(-1, 1, ["reward"], [out])),
        "RewardScaling": lambda: _more(lambda _: tr.RewardScaling(0.0, 0.5)),
        "RewardSum": lambda: _many(lambda out: tr.RewardSum(["reward"], [out])),
        "SelectTransform": lambda: _more(lambda _: tr.SelectTransform(*_sensors(0, 16)), _wide()),
        "SignTransform": lambda: _many(lambda _: tr.SignTransform(BOTH)),
        "SqueezeTransform": lambda: _more(
            lambda out: tr.SqueezeTransform(-3, in_keys=["pixels"], out_keys=[out]),
            _camera(1, 84, 84),
        ),
        "Stack": lambda: _more(lambda out: tr.Stack(BOTH, out, dim=-2, del_keys=False)),
        "StepCounter": lambda: _many(lambda out: tr.StepCounter(10**9, step_count_key=out)),
        "SuccessReward": lambda: _many(
            lambda _: tr.SuccessReward(), Sensors(success=torch.ones(1, dtype=torch.bool))
        ),
        "TargetReturn": lambda: _many(lambda out: tr.TargetReturn(10.0, out_keys=[out])),
        "TensorDictPrimer": lambda: _more(
            lambda out: tr.TensorDictPrimer({out: data.Unbounded(64)}, expand_specs=True)
        ),
        "TerminateTransform": lambda: _more(lambda _: tr.TerminateTransform(_never)),
        "TimeMaxPool": lambda: _one(tr.TimeMaxPool(["pixels"], T=4), _camera()),
        "Timer": lambda: _one(tr.Timer(), parts.one_lane()),
        "ToTensorImage": lambda: _many(
            lambda out: tr.ToTensorImage(in_keys=["pixels"], out_keys=[out]),
            _camera(84, 84, 3, dtype=torch.uint8),
        ),
        "TrajCounter": lambda: _many(lambda out: tr.TrajCounter(out)),
        "UnaryTransform": lambda: _more(lambda out: tr.UnaryTransform(STATE, [out], fn=torch.tanh)),
        "UnsqueezeTransform": lambda: _more(
            lambda out: tr.UnsqueezeTransform(-1, in_keys=STATE, out_keys=[out])
        ),
        "VecNorm": lambda: _one(tr.VecNorm(_sensors(0, 8)), _wide()),
        "VecNormV2": lambda: _one(tr.VecNormV2(_sensors(0, 8)), _wide()),
        "gSDENoise": lambda: _one(tr.gSDENoise(OBS, ACT, (LANES,))),
    }
)


def _stepping(env: Any) -> Call:
    action = env.full_action_spec.rand()
    if isinstance(env.transform, getattr(tr, "MultiAction", ())):
        action = TensorDict({"action": parts.bounded().rand((LANES, 8))}, [LANES])
    state = [env.reset()]

    def step() -> TensorDictBase:
        done = env.step(state[0].update(action))
        state[0] = env.step_mdp(done)
        return done

    return torch.no_grad()(step)


class Step(Family):
    """One step of 16 idle lanes through a transform, or through 8 or 24 copies of a cheap one."""

    recipes = IN_ENV

    def prepare(self, recipe: Any, *_: Any) -> Call:
        return _stepping(recipe())

    def time_step(self, *_: str) -> TensorDictBase:
        return self.call()


class Reset(Family):
    """One reset of 16 idle lanes through transforms that keep state or that act only then."""

    recipes = Recipes(
        {
            "CatFrames": lambda: _many(lambda out: tr.CatFrames(4, -1, STATE, [out])),
            "InitTracker": lambda: _many(lambda out: tr.InitTracker(out)),
            "NoopResetEnv": lambda: _one(tr.NoopResetEnv(8, random=False), parts.one_lane()),
            "RewardSum": lambda: _many(lambda out: tr.RewardSum(["reward"], [out])),
            "StepCounter": lambda: _many(lambda out: tr.StepCounter(100, step_count_key=out)),
            "TensorDictPrimer": lambda: _many(
                lambda out: tr.TensorDictPrimer({out: data.Unbounded(64)}, expand_specs=True)
            ),
            "TrajCounter": lambda: _many(lambda out: tr.TrajCounter(out)),
        }
    )

    def prepare(self, recipe: Any, *_: Any) -> Call:
        return recipe().reset

    def time_reset(self, *_: str) -> TensorDictBase:
        return self.call()


class ResetGiven(Reset):
    """The same with a tensordict, as a collector resets its env."""

    recipes = Recipes(
        {
            "CatFrames": lambda: _one(tr.CatFrames(4, -1, STATE)),
            "Compose": lambda: _one(tr.Compose(tr.StepCounter(), tr.InitTracker(), tr.RewardSum())),
        }
    )

    def prepare(self, recipe: Any, *_: Any) -> Call:
        return parts.on((env := recipe()).reset, env.reset())


class Chain(Family):
    """One step through a chain of transforms that do nothing: what each link costs by itself."""

    recipes = Recipes({"Compose": lambda n: tr.Compose(*(tr.Transform() for _ in range(n)))})
    variants = {"length": [1, 5, 20]}

    def prepare(self, recipe: Any, *length: Any) -> Call:
        return _stepping(_one(recipe(*length)))

    def time_step(self, *_: object) -> TensorDictBase:
        return self.call()


def _rows(transform: Callable[[Any], Any], **more: torch.Tensor) -> Call:
    return parts.on(transform, parts.steps(sized(BATCH, "rows")).update(more))


def _slices(transform: Callable[[Any], Any]) -> Call:
    return parts.on(transform, parts.steps(LANES, sized(4 * STEPS, "steps")))


def _images(transform: Any, *shape: int, dtype: torch.dtype = torch.float32) -> Call:
    batch = parts.steps(32)
    batch["pixels"] = (255 * torch.rand(32, *(shape or (3, 84, 84)))).to(dtype)
    return parts.on(transform, batch)


def _burning_in() -> Call:
    module = api("modules").GRUModule(
        OBS, 64, in_key="observation", out_key="memory", default_recurrent_mode=True
    )
    batch = parts.steps(LANES, 4 * STEPS)
    batch["recurrent_state"] = torch.zeros(*batch.shape, 1, 64)
    return parts.on(tr.BurnInTransform([module], STEPS, out_keys=["recurrent_state"]), batch)


NEXT = ["observation", ("next", "observation")]
REWARD = [("next", "reward")]


class Sampled(Family):
    """A transform on a sampled batch: 256 rows, 16 slices of 64 steps, or 32 images."""

    recipes = Recipes(
        {
            "ActionScaling": lambda: _rows(
                tr.ActionScaling(loc=torch.zeros(ACT), scale=torch.ones(ACT))
            ),
            "ActionTokenizerTransform": lambda: _rows(tr.ActionTokenizerTransform(_tokenizer())),
            "BinarizeReward": lambda: _rows(tr.BinarizeReward(REWARD)),
            "BurnInTransform": lambda: _burning_in(),
            "CatFrames": lambda: _slices(tr.CatFrames(4, -1, NEXT)),
            "CatTensors": lambda: _rows(tr.CatTensors(BOTH, "state")),
            "ClipTransform": lambda: _rows(tr.ClipTransform(NEXT, low=-1, high=1)),
            "Compose": lambda: _rows(tr.Compose(*(tr.SignTransform(STATE) for _ in range(5)))),
            "DTypeCastTransform": lambda: _rows(
                tr.DTypeCastTransform(torch.float32, torch.float64)
            ),
            "DeviceCastTransform": lambda: _rows(tr.DeviceCastTransform("cpu")),
            "DoneTransform": lambda: _rows(
                tr.DoneTransform(reward_key=("agents", "reward"), done_keys=["done", "terminated"]),
                **{
                    "next": parts.randn(sized(BATCH, "rows")).set(
                        "agents", parts.randn(sized(BATCH, "rows"), 4, reward=1)
                    )
                },
            ),
            "DoubleToFloat": lambda: _rows(
                tr.DoubleToFloat(), wide=torch.randn(sized(BATCH, "rows"), 256).double()
            ),
            "ExcludeTransform": lambda: _rows(
                tr.ExcludeTransform("velocity", ("next", "velocity"))
            ),
            "ExpandAs": lambda: _rows(tr.ExpandAs("done", "observation", "mask")),
            "FiniteTensorDictCheck": lambda: _rows(tr.FiniteTensorDictCheck()),
            "FlattenObservation": lambda: _images(tr.FlattenObservation(-3, -1, ["pixels"])),
            "GrayScale": lambda: _images(tr.GrayScale(["pixels"])),
            "LineariseRewards": lambda: _rows(
                tr.LineariseRewards(["rewards"], ["reward"]),
                rewards=torch.randn(sized(BATCH, "rows"), 4),
            ),
            "ModuleTransform": lambda: _rows(
                tr.ModuleTransform(module=TensorDictModule(torch.tanh, STATE, ["code"]))
            ),
            "MultiStepTransform": lambda: _slices(tr.MultiStepTransform(3, 0.99).inv),
            "NextStateReconstructor": lambda: parts.on(
                tr.NextStateReconstructor(fill_value=0.0),
                parts.steps(sized(BATCH, "rows")).exclude(NEXT[1]),
            ),
            "ObservationNorm": lambda: _rows(
                tr.ObservationNorm(torch.zeros(OBS), torch.ones(OBS), NEXT)
            ),
            "PermuteTransform": lambda: _images(tr.PermuteTransform([-1, -3, -2], ["pixels"])),
            "PolicyAgeFilter": lambda: _rows(
                tr.PolicyAgeFilter(lambda: 3, 1),
                policy_version=torch.arange(sized(BATCH, "rows")) % 4,
            ),
            "RandomCropTensorDict": lambda: _slices(tr.RandomCropTensorDict(STEPS)),
            "RenameTransform": lambda: _rows(tr.RenameTransform(BOTH, ["state", "speed"])),
            "Reward2GoTransform": lambda: _slices(
                tr.Reward2GoTransform(0.99, REWARD, ["to_go"]).inv
            ),
            "RewardClipping": lambda: _rows(tr.RewardClipping(-1, 1, REWARD)),
            "RewardScaling": lambda: _rows(tr.RewardScaling(0.0, 0.5, REWARD)),
            "RewardSum": lambda: _slices(tr.RewardSum(REWARD, ["return"])),
            "SelectTransform": lambda: _rows(tr.SelectTransform(*NEXT, "action")),
            "SignTransform": lambda: _rows(tr.SignTransform(REWARD)),
            "SqueezeTransform": lambda: _rows(tr.SqueezeTransform(-1, in_keys=REWARD)),
            "Stack": lambda: _rows(tr.Stack(BOTH, "state", dim=-2)),
            "ToTensorImage": lambda: _images(tr.ToTensorImage(), 84, 84, 3, dtype=torch.uint8),
            "UnaryTransform": lambda: _rows(tr.UnaryTransform(STATE, ["code"], fn=torch.tanh)),
            "UnsqueezeTransform": lambda: _rows(tr.UnsqueezeTransform(-1, in_keys=NEXT)),
            "VecNorm": lambda: _rows(tr.VecNorm(BOTH)),
            "MultiStep": lambda: _slices(data.MultiStep(0.99, 3)),
            "DensifyReward": lambda: _slices(data.DensifyReward()),
        }
    )

    def time_transform(self, *_: str) -> TensorDictBase:
        return self.call()
