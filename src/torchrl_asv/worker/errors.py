"""How a case says that it cannot run."""

import re

# How a test or a script fails on a TorchRL that lacks what it uses.
ABSENT = re.compile(r"(Import|ModuleNotFound|Attribute)Error|TypeError.*unexpected keyword")


class UnusableError(Exception):
    """The message is the whole story, and needs no traceback."""
