"""Changes to a trained network that make inference quicker and leave its function as it is."""

import torch
from torch import Tensor, fx, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from subalign.tafe.hardware import Hardware

_POINTWISE = (1, 1), (0, 0)


def speed_up(body: nn.Module, hardware: Hardware) -> None:
    _fold_batch_norm(body)
    if hardware.device.type != "cpu":
        return
    for name, module in list(body.named_modules()):
        if hardware.bfloat16 and hasattr(module, "fused_attn"):
            vars(module)["fused_attn"] = False  # timm's switch; plain products are quicker here
        if (
            type(module) is nn.Conv2d
            and (module.kernel_size, module.padding) == _POINTWISE
            and torch.backends.mkldnn.is_available()
        ):
            body.set_submodule(name, _OneDnnConvolution(module))


class _OneDnnConvolution(nn.Module):
    """On one thread, torch sends 1×1 convolutions to BLAS, which can be half as fast."""

    def __init__(self, plain: nn.Conv2d) -> None:
        super().__init__()
        self.weight, self.bias = plain.weight, plain.bias
        self._geometry = (0, 0), plain.stride, plain.dilation, plain.groups

    def forward(self, images: Tensor) -> Tensor:
        return torch.mkldnn_convolution(images, self.weight, self.bias, *self._geometry)


def _fold_batch_norm(body: nn.Module) -> None:
    """Merge each batch norm into the convolution that alone feeds it."""
    modules = dict(body.named_modules())
    if not any(type(module) is nn.BatchNorm2d for module in modules.values()):
        return
    try:
        graph = fx.Tracer().trace(body)
    except (fx.proxy.TraceError, TypeError, RuntimeError):
        return  # control flow that cannot be traced: the network runs as it is
    calls = [node for node in graph.nodes if node.op == "call_module"]
    targets = [node.target for node in calls]
    for node in calls:
        norm, before = modules[node.target], next(iter(node.all_input_nodes), node)
        if type(norm) is not nn.BatchNorm2d or before not in calls or len(before.users) > 1:
            continue
        convolution = modules[before.target]
        used_once = targets.count(node.target) == targets.count(before.target) == 1
        if type(convolution) is nn.Conv2d and used_once:
            body.set_submodule(before.target, fuse_conv_bn_eval(convolution, norm))
            body.set_submodule(node.target, nn.Identity())
