"""Tensors as the input, and arrays as its labels."""

import numpy as np
import pytest
from PIL import Image
from support import manifest, noise, same

DIGITS = noise(28, 28, 5).transpose(2, 0, 1)


@pytest.mark.parametrize("labels", [np.uint8([3, 0, 1, 1, 2]), np.eye(4)[[3, 0, 1, 1, 2]], np.array(list("dabbc"))])
def test_mnist_is_resized_with_its_labels(cli, labels):
    np.savez_compressed("mnist.npz", x_train=DIGITS, y_train=labels, x_test=DIGITS[:2])
    flags = "--size 32 --color gray --dtype uint8 --layout nhw"
    cli(f"to-npy mnist.npz:x_train --labels mnist.npz:y_train {flags} -o x.npz")
    found = np.load("x.npz")
    same(found["images"], [np.asarray(Image.fromarray(digit).resize((32, 32), Image.BILINEAR)) for digit in DIGITS])
    assert (found["labels"].tolist(), found["names"][1]) == ([3, 0, 1, 1, 2], "mnist/1")
    assert "5 labels for 2" in cli("to-npy mnist.npz:x_test --labels mnist.npz:y_train -o x.npz", code=1).err


@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_raw_dump_becomes_a_npy_with_its_numbers(cli, dtype):
    values = noise(5, 4).astype(dtype).transpose(2, 0, 1)[None]
    values.tofile("dump.bin")
    assert "'dump.bin[shape=" in cli("to-npy dump.bin -o x.npy", code=2).err
    cli(f"to-npy 'dump.bin[shape=1,3,4,5,dtype={dtype}]' --dtype native -o x.npy")
    same(np.load("x.npy"), values)


@pytest.mark.parametrize(("output", "given"), [("a.npz", "a.npz"), ("a.npy --shard-size 2", "a.index.json")])
def test_earlier_output_keeps_its_names_and_classes(cli, pets, output, given):
    cli(f"to-npy pets --labels folders --dtype uint8 -o {output}")
    cli(f"to-npy {given} --labels {given} --dtype uint8 --layout nhwc -o x.npy")
    same(np.load("x.npy"), list(pets.values()))
    found = manifest("x.npy")
    assert (found["names"], found["labels"], found["classes"]) == (list(pets), [0, 0, 0, 1, 1], ["cat", "dog"])


@pytest.mark.parametrize("flags", ["", "--format raw", "--no-manifest"])
def test_folder_output_is_an_input(cli, pets, flags):
    cli(f"to-npy pets --dtype uint8 -o each/ {flags}")
    cli("to-npy each --labels folders --dtype uint8 --layout nhwc -o x.npy")
    same(np.load("x.npy"), list(pets.values()))
    assert manifest("x.npy")["labels"] == [0, 0, 0, 1, 1]


def test_input_tensor_is_never_overwritten(cli):
    np.save("x.npy", DIGITS)
    assert cli("to-npy x.npy --size 4 -o x.npy", code=None).code
    same(np.load("x.npy"), DIGITS)
