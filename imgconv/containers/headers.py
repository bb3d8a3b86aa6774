from imgconv.containers.buffer import Buffer

__all__ = ["Buffer"]
