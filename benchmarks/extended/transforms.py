"""Transforms that run on whole batches: frame stacks, action chunks and image preprocessing."""

from functools import partial

import torch
from tensordict import TensorDict, TensorDictBase
from torchrl.envs import CatFrames

from ..support import compat, device
from ..support.about import ANY_DEVICE, About
from ..support.base import Extended, extended
from ..support.sizes import sized


def _running(*shape: int) -> dict[str, torch.Tensor]:
    return {"done": torch.zeros(*shape, 1, dtype=torch.bool)}


class StackFrames(Extended):
    """`cat_frames` on 32 trajectories of 200 steps, the kernel under every windowing transform."""

    params = ([4, 16], ["same", "constant"])
    param_names = ("frames", "padding")

    def about(self, frames: int, padding: str) -> About:
        return extended(f"test_cat_frames_functional[{frames}-{padding}]", devices=ANY_DEVICE)

    def setup(self, frames: int, padding: str) -> None:
        self.steps = torch.randn(32, sized(200, "steps"), 8, device=device.start())
        cat_frames = compat.present("torchrl.envs.transforms.functional", "cat_frames")
        self.stack = partial(cat_frames, N=frames, dim=-1, time_dim=-2, padding=padding)

    def time_stack(self, *_: object) -> torch.Tensor:
        return device.finished(self.stack(self.steps))


class StackSampledFrames(Extended):
    """`CatFrames` on 8 sampled slices of 32 images, which a buffer of single frames needs."""

    def about(self) -> About:
        return extended("test_catframes_offline")

    def setup(self) -> None:
        device.start_on_cpu()
        self.transform = CatFrames(N=4, dim=-3, in_keys=["pixels"], out_keys=["pixels_cat"])
        content = {"pixels": torch.randn(8, 32, 3, 32, 32), "next": _running(8, 32)}
        self.batch = TensorDict(content, [8, 32], names=[None, "time"])
        self.time_stack()

    def time_stack(self) -> TensorDictBase:
        return self.transform(self.batch.copy())  # a shallow copy, since it writes into its input


class ActionChunks(Extended):
    """Chunks of 8 actions over 64 slices of 32 steps, which chunked policies pay each batch."""

    params = (["done_aware", "no_done"],)
    param_names = ("episodes",)

    def about(self, episodes: str) -> About:
        return extended(f"test_action_chunk_transform[{episodes}]")

    def setup(self, episodes: str) -> None:
        device.start_on_cpu()
        kind = compat.present("torchrl.envs.transforms", "ActionChunkTransform")
        compat.require_argument(kind, "done_key")
        self.transform = kind(8, done_key={"done_aware": "done", "no_done": None}[episodes])
        self.batch = TensorDict({"action": torch.randn(64, 32, 7), "next": _running(64, 32)}, [64])
        self.time_chunk()

    def time_chunk(self, *_: str) -> TensorDictBase:
        return self.transform(self.batch.copy())


class PreprocessImages(Extended):
    """OpenVLA's JPEG round trip, resize and crop, which bounds how fast such a policy is fed."""

    params = (
        ["pil", "torchvision", "torch_reference"],
        ["224x224", "256x256", "480x640"],
        [1, 4, 16, 64],
    )
    param_names = ("backend", "image", "images")

    def about(self, backend: str, image: str, images: int) -> About:
        grid = f"{backend}-{image.replace('x', '-')}-{images}"
        return extended(f"test_openvla_preprocessing_throughput[{grid}]")

    def setup(self, backend: str, image: str, images: int) -> None:
        device.start_on_cpu()
        kind = compat.present("torchrl.data.vla", "OpenVLAImagePreprocessor")
        if backend != "pil":
            compat.require_package("torchvision")
        self.preprocess = kind(size=224, jpeg_quality=95, center_crop=True, backend=backend)
        shape = (images, 3, *map(int, image.split("x")))
        self.images = torch.randint(256, shape, dtype=torch.uint8)
        self.preprocess(self.images[:1])

    def time_preprocess(self, *_: object) -> torch.Tensor:
        return self.preprocess(self.images)
