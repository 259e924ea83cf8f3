"""A language model so small that a loss's own work outweighs it, and answers to train it on."""

from typing import Any

import torch
from tensordict import TensorDict, TensorDictBase

from .recipes import api

ANSWERS, PROMPT, TOKENS, VOCABULARY, WIDTH = 8, 32, 128, 256, 16
TEXT, LOG_PROBS = ("tokens", "full"), ("log_probs", "full")
# Losses that would tokenize a chat read it from here. This one holds the tokens already.
CHAT = ("history", "full")
ANSWERED = ("masks", "all_assistant_mask")


class Bigrams(torch.nn.Module):
    """It has the part of TorchRL's wrappers that the losses call."""

    tokenizer = object()

    def __init__(self) -> None:
        super().__init__()
        self.logits = torch.nn.Sequential(
            torch.nn.Embedding(VOCABULARY, WIDTH), torch.nn.Linear(WIDTH, VOCABULARY)
        )
        self.distribution = api("modules.distributions").LLMMaskedCategorical

    def get_dist(self, batch: TensorDictBase, **_: Any) -> Any:
        return self.distribution(self.logits(batch[TEXT].roll(1, -1)), batch[ANSWERED])

    def forward(self, batch: TensorDictBase) -> TensorDictBase:
        tokens = batch[CHAT]
        scores = self.logits(tokens.roll(1, -1)).log_softmax(-1)
        return batch.set(LOG_PROBS, scores.gather(-1, tokens.unsqueeze(-1)).squeeze(-1))


def answers(model: Bigrams) -> TensorDict:
    tokens = torch.randint(VOCABULARY, (ANSWERS, TOKENS))
    content = {
        TEXT: tokens,
        CHAT: tokens,
        ANSWERED: (torch.arange(TOKENS) >= PROMPT).repeat(ANSWERS, 1),
        ("masks", "all_attention_mask"): torch.ones(ANSWERS, TOKENS, dtype=torch.bool),
        "advantage": torch.randn(ANSWERS, 1, 1).repeat(1, TOKENS, 1),
    }
    with torch.no_grad():
        batch = model(TensorDict(content, [ANSWERS]))
    for other in ("ref_log_probs", "teacher_log_probs"):
        batch["next", other, "full"] = batch[LOG_PROBS] - 0.1 * torch.rand(ANSWERS, TOKENS)
    return batch
