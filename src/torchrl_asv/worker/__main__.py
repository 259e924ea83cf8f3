import sys

# Spawned workers import this module again, under another name.
if __name__ == "__main__":
    from .server import serve

    serve(int(sys.argv[1]))
