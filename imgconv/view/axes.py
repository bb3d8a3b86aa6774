from imgconv.containers.frames import Frames as Frames
from imgconv.containers.tensor import Tensor
from imgconv.view.options import ViewOptions


def find_axes(tensor: Tensor, options: ViewOptions) -> Frames:
    return options.frames(tensor)
