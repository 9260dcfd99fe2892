"""Three steps of PyTorch training, labelled through NVTX."""

import torch
from torch.cuda import nvtx

model = torch.nn.Sequential(torch.nn.Linear(256, 256), torch.nn.ReLU()).cuda()
data = torch.randn(64, 256, device="cuda")
for step in range(3):
    with nvtx.range(f"step {step}"):
        with nvtx.range("forward"):
            loss = model(data).sum()
        loss.backward()
with torch.autograd.profiler.emit_nvtx():
    data.mul_(2)
