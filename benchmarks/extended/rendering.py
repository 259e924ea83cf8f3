"""`torchrl.render`: from a policy's checkpoint to the pictures or data of its episodes."""

import os
import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy
import torch

from ..support import parts
from ..support.parts import OBS, STEPS
from ..support.recipes import Call, Family, Recipes, api

EPISODES, SIDE = 2, 64


def camera() -> Any:
    pixels = torch.randint(4, (SIDE, SIDE, 3), dtype=torch.uint8)
    return parts.Sensors((), observation=torch.randn(OBS), pixels=pixels)


def window() -> Any:
    """An env that draws itself when it is asked to, as gymnasium's do."""
    env, picture = parts.one_lane(), numpy.zeros((SIDE, SIDE, 3), numpy.uint8)
    env.render = picture.copy
    return env


def policy() -> Any:
    return parts.policy()


def _rendering(folder: str, env: Callable[[], Any], kind: str, *options: str) -> Call:
    """As the `rlrender` command does it."""
    render, command = api("render"), api("render.cli")
    saved = render.save_render_checkpoint(f"{folder}/policy.pt", policy(), format="archive")
    words = [f"--ckpt={saved}", f"--policy={__name__}:policy", f"--env={__name__}:{env.__name__}"]
    words += [f"--format={kind}", f"--out={folder}/episodes.{kind}", "--overwrite"]
    words += [f"--num-trajs={EPISODES}", f"--max-steps={STEPS}", *options]
    config = command.config_from_args(command.build_parser().parse_args(words))
    return lambda: render.render_policy(config).trajectories


class Render(Family):
    """A checkpoint loaded, two episodes of 16 steps at 64 by 64 pixels, and their files written."""

    recipes = Recipes(
        {
            "render_policy gif": lambda to: _rendering(to, window, "gif", "--camera-layout=grid"),
            "render_policy ipynb": lambda to: _rendering(
                to, camera, "ipynb", "--render-backend=null"
            ),
            "render_policy jsonl": lambda to: _rendering(
                to, camera, "jsonl", "--render-backend=null", "--save-rollout"
            ),
            "render_policy frames": lambda to: _rendering(to, camera, "frames"),
            "render_policy npz": lambda to: _rendering(to, camera, "npz"),
        }
    )

    def prepare(self, recipe: Any, *_: Any) -> Call:
        return recipe(self.cleanup.enter_context(tempfile.TemporaryDirectory(dir=os.getcwd())))

    def time_render(self, *_: str) -> Any:
        return self.call()


def _reading(env: Any) -> Call:
    env.reset()
    return partial(api("render.backends").MujocoStateReader().capture, env)


class Capture(Family):
    """A simulator's state copied for the viewer, as on each step of a rendered episode."""

    recipes = Recipes(
        {
            "MujocoStateReader": lambda: _reading(api("envs").HopperEnv(backend="mujoco")),
        }
    )

    def time_capture(self, *_: str) -> Any:
        return self.call()
