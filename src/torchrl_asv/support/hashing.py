"""Names for things, from what they are made of."""

import hashlib
import json


def digest(*inputs: object) -> str:
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()[:20]
