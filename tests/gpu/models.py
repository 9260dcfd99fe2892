"""PyTorch loads for the GPU tests and the benchmark. Each builder returns a function for one step.

As a program, `models.py NAME:STEPS...` runs them in turn, with a marker kernel before the measured
steps of each and another after them.
"""

import sys
from collections.abc import Callable

import torch
from turns import await_turn

Step = Callable[[], object]
WARM_UP = 3


def resnet(batch: int = 64) -> Step:
    """ResNet-50 training in bf16."""
    import torchvision

    model = torchvision.models.resnet50().cuda().to(memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    images = torch.randn(batch, 3, 224, 224, device="cuda").to(memory_format=torch.channels_last)
    labels = torch.randint(1000, (batch,), device="cuda")

    def step() -> None:
        optimizer.zero_grad()
        with torch.autocast("cuda", dtype=torch.bfloat16):
            loss = torch.nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()

    return step


def inference(model: torch.nn.Module, *shape: int, dtype: torch.dtype = torch.bfloat16) -> Step:
    model = model.cuda().to(dtype).eval()
    data = torch.randn(*shape, device="cuda", dtype=dtype)

    def step() -> object:
        with torch.no_grad():
            return model(data)

    return step


def encoder() -> Step:
    """A 12-layer transformer encoder at batch 1, which launches bound."""
    layer = torch.nn.TransformerEncoderLayer(768, 12, 3072, activation="gelu", batch_first=True)
    return inference(torch.nn.TransformerEncoder(layer, 12), 1, 128, 768)


def convnext() -> Step:
    """ConvNeXt-Tiny inference, batch 16. The model was not tuned on it."""
    import torchvision

    return inference(torchvision.models.convnext_tiny(), 16, 3, 224, 224)


BUILDERS: dict[str, Callable[[], Step]] = {
    "resnet": resnet,
    "resnet256": lambda: resnet(256),
    "encoder": encoder,
    "convnext": convnext,
}


def mark() -> None:
    torch.cuda.synchronize()
    torch.cuda._sleep(1000)  # a kernel named spin_kernel
    torch.cuda.synchronize()


def build(name: str) -> Step:
    torch.manual_seed(0)
    step = BUILDERS[name]()
    for _ in range(WARM_UP):
        step()
    return step


def finish_imports() -> None:
    """The first optimizer imports for seconds, which needs no GPU."""
    torch.optim.SGD([torch.zeros(1)])


def main() -> None:
    if not all(argument.startswith("encoder") for argument in sys.argv[1:]):
        import torchvision  # noqa: F401

        finish_imports()
    await_turn()
    for argument in sys.argv[1:]:
        name, steps = argument.split(":")
        step = build(name)
        mark()
        for _ in range(int(steps)):
            step()
        mark()


if __name__ == "__main__":
    main()
