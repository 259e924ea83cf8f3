import gc
import os
import sys

# Spawned workers import this module again, under another name.
if __name__ == "__main__":
    gc.disable()  # until the imports are done, of whose time it takes a sixth
    from . import server, zygote
    from .channel import Channel

    roles = {"zygote": zygote.serve, "server": server.serve, "case": server.serve_case}
    os.set_inheritable(int(sys.argv[2]), False)
    roles[sys.argv[1]](Channel(int(sys.argv[2])))
