"""PyTorch models that train on several streams. Each builder returns a function for one step."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torchvision
from models import Step
from torch.nn.functional import cross_entropy, normalize


def images_of(batch: int) -> Any:
    return torch.randn(batch, 3, 224, 224).to(memory_format=torch.channels_last)


def on_gpu(model: Any) -> Any:
    return model.cuda().to(memory_format=torch.channels_last)


def training(parts: Sequence[Any], find_loss: Callable[[], Any], method: Any) -> Step:
    optimizer = method(torch.nn.ModuleList(parts).parameters(), lr=1e-4)

    def step() -> None:
        optimizer.zero_grad()
        with torch.autocast("cuda", dtype=torch.bfloat16):
            loss = find_loss()
        loss.backward()
        optimizer.step()

    return step


class Prefetcher:
    """Gives a batch, and uploads the next on a stream of its own, as a data loader does."""

    def __init__(self, batch: Any) -> None:
        self.host, self.stream = batch.pin_memory(), torch.cuda.Stream()
        self.buffers = [self.host.cuda(), self.host.cuda()]

    def take(self) -> Any:
        main = torch.cuda.current_stream()
        main.wait_stream(self.stream)
        self.stream.wait_stream(main)
        self.buffers.reverse()
        with torch.cuda.stream(self.stream):
            self.buffers[1].copy_(self.host, non_blocking=True)
        return self.buffers[0]


def side_by_side(towers: Sequence[Any], inputs: Sequence[Any], sides: Sequence[Any]) -> list[Any]:
    """Runs the first tower on the current stream and the others on `sides`. The backward pass of
    each follows it there."""
    main, outputs = torch.cuda.current_stream(), []
    for side in sides:
        side.wait_stream(main)
    for tower, data, stream in zip(towers, inputs, (main, *sides)):
        with torch.cuda.stream(stream):
            outputs.append(tower(data))
    for side in sides:
        main.wait_stream(side)
    return outputs


def copy_stream() -> Step:
    """ResNet-50 at batch 64, while the next batch is uploaded."""
    model, batches = on_gpu(torchvision.models.resnet50()), Prefetcher(images_of(64))
    labels = torch.randint(1000, (64,)).cuda()
    return training([model], lambda: cross_entropy(model(batches.take()), labels), torch.optim.SGD)


def four_streams() -> Step:
    """An ensemble of four ResNet-18s at batch 64, with a stream each."""
    towers = [on_gpu(torchvision.models.resnet18()) for _ in range(4)]
    sides = [torch.cuda.Stream() for _ in towers[1:]]
    images, labels = images_of(64).cuda(), torch.randint(1000, (64,)).cuda()

    def find_loss() -> Any:
        return cross_entropy(torch.stack(side_by_side(towers, [images] * 4, sides)).mean(0), labels)

    return training(towers, find_loss, torch.optim.SGD)


def two_towers() -> Step:
    """A vision and a text transformer with a contrastive loss: a stream each, and one for
    uploads."""
    vision = torchvision.models.VisionTransformer(224, 16, 6, 6, 384, 1536, num_classes=256)
    layer = torch.nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True)
    towers = [vision.cuda(), torch.nn.TransformerEncoder(layer, 6).cuda()]
    sides, batches = [torch.cuda.Stream()], Prefetcher(torch.randn(64, 3, 224, 224))
    words, labels = torch.randn(64, 77, 256).cuda(), torch.arange(64).cuda()

    def find_loss() -> Any:
        image, text = side_by_side(towers, [batches.take(), words], sides)
        return cross_entropy(normalize(image) @ normalize(text.mean(1)).T, labels)

    return training(towers, find_loss, torch.optim.AdamW)


def distillation() -> Step:
    """MobileNetV3 learns from EfficientNet-B0: a stream each, one for uploads, and one on which the
    teacher's answers are downloaded. It checks the correction, so never tune on it."""
    student = on_gpu(torchvision.models.mobilenet_v3_large())
    teacher = on_gpu(torchvision.models.efficientnet_b0()).eval().requires_grad_(False)
    sides, batches = [torch.cuda.Stream()], Prefetcher(images_of(64))
    download, answers = torch.cuda.Stream(), torch.empty(64, 1000, pin_memory=True)

    def find_loss() -> Any:
        guess, answer = side_by_side([student, teacher], [batches.take()] * 2, sides)
        wanted = answer.float().softmax(1)
        download.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(download):
            answers.copy_(wanted, non_blocking=True)
        wanted.record_stream(download)
        return cross_entropy(guess, wanted)

    return training([student], find_loss, torch.optim.RMSprop)
