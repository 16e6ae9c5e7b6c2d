"""Augmentation as a few tensor operations on a whole batch, on the batch's own device."""

import torch
from torch import Tensor
from torch.nn import functional as F

from subalign.tafe.backgrounds import background

_FINE_SIZE = 28


class Augmenter:
    """Images are N×3×H×W in 0–1."""

    def __init__(self, generator: torch.Generator, device: torch.device) -> None:
        self._generator, self._device = generator, device

    def _unit(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self._generator).to(self._device, non_blocking=True)

    def _signed(self, *shape: int) -> Tensor:
        return self._unit(*shape) * 2 - 1

    def small_image(self, images: Tensor, mild: bool) -> Tensor:
        """Size, slant, stroke and sharpness: what differs between sets of small images."""
        if bool((images[:, :1] == images).all()):
            images = images[:, :1]  # grey: a third of the work
        return self._tone(self._warp(images, zoom=0.25 if mild else 0.4)).expand(-1, 3, -1, -1)

    def repaint(self, images: Tensor, share: float) -> Tensor:
        """Give a `share` of the images new colours for black and white, with texture and noise."""
        count, size = round(share * len(images)), images.shape[-1]
        if not count:
            return images
        dark = self._colours(count)
        light = (dark + 0.2 + 0.6 * self._colours(count)) % 1
        texture = 0.45 * self._pattern(count, 4, size) + 0.3 * self._pattern(count, 10, size)
        light = light + texture * self._signed(count, 1, 1, 1)
        painted = torch.lerp(dark + texture, light, images[:count])
        painted += 0.15 * self._pattern(count, size, size)
        return torch.cat([painted.clamp(0, 1), images[count:]])

    def photograph(self, images: Tensor, size: int, strong: bool) -> Tensor:
        """A random crop and mirror; with `strong`, a tighter crop and a change of colour."""
        count, usual = len(images), size / images.shape[-1]
        extent = usual * (1 - 0.5 * self._unit(count)) if strong else self._unit(count) * 0 + usual
        zero, (x, y) = torch.zeros_like(extent), self._signed(2, count) * (1 - extent)
        mirror = torch.where(self._unit(count) < 0.5, -1, 1)
        affine = torch.stack([extent * mirror, zero, x, zero, extent, y], 1).view(count, 2, 3)
        grid = F.affine_grid(affine, [count, 3, size, size], align_corners=False)
        images = F.grid_sample(images, grid, align_corners=False)
        if not strong:
            return images
        grey = images.mean(1, keepdim=True)
        images = torch.lerp(grey, images, self._unit(count, 1, 1, 1) * 1.5)
        return (images * (0.4 * self._signed(count, 1, 1, 1)).exp()).clamp(0, 1)

    def cut_out(self, images: Tensor) -> Tensor:
        axis = torch.linspace(-1, 1, images.shape[-1], device=self._device)
        rows, columns = (axis - self._signed(2, len(images), 1)).abs() < 0.25
        return images.masked_fill(rows[:, None, :, None] & columns[:, None, None, :], 0.5)

    def _warp(self, images: Tensor, zoom: float) -> Tensor:
        count, size = len(images), images.shape[-1]
        scale, aspect, turn, shear, x, y = self._signed(6, count)
        scale, aspect, turn = (zoom * scale).exp(), (0.2 * aspect).exp(), 0.25 * turn
        first = [scale * aspect * turn.cos(), scale * (0.25 * shear - turn.sin()), 0.15 * x]
        second = [scale / aspect * turn.sin(), scale / aspect * turn.cos(), 0.15 * y]
        affine = torch.stack(first + second, 1).view(count, 2, 3)
        grid = F.affine_grid(affine, [count, 1, size, size], align_corners=False)
        wobble = torch.randn(count, 2, 4, 4, generator=self._generator).to(self._device) * 0.09
        grid += F.interpolate(wobble, size, mode="bilinear", align_corners=True).permute(0, 2, 3, 1)
        # Fill with the background. Repeating the edge would smear strokes that touch it.
        fill = background(images)[..., None, None]
        return F.grid_sample(images - fill, grid, align_corners=False) + fill

    def _tone(self, images: Tensor) -> Tensor:
        sharpness, gamma, contrast = self._signed(3, len(images), 1, 1, 1)
        blurred = F.pad(images, (1, 1, 1, 1), "replicate")
        for _ in range(2):  # the 3×3 binomial filter
            blurred = blurred[..., 1:, :] + blurred[..., :-1, :]
            blurred = (blurred[..., 1:] + blurred[..., :-1]) / 4
        if images.shape[-1] >= _FINE_SIZE:  # the same blur in proportion to the image
            blurred = F.interpolate(F.avg_pool2d(blurred, 2), images.shape[-1], mode="bilinear")
        images = torch.lerp(images, blurred, 1.5 * sharpness).clamp(1e-4, 1)
        images = (images.log() * (0.7 * gamma).exp()).exp()
        toned: Tensor = ((images - 0.3) * (0.4 * contrast + 0.15).exp() + 0.3).clamp(0, 1)
        return toned

    def _colours(self, count: int) -> Tensor:
        grey, saturation = self._unit(2, count, 1, 1, 1)
        return torch.lerp(grey, self._unit(count, 3, 1, 1), saturation)

    def _pattern(self, count: int, cells: int, size: int) -> Tensor:
        """Smooth noise, mostly in brightness, with a strength of its own in each image."""
        grey, coloured = (self._signed(count, channels, cells, cells) for channels in (1, 3))
        pattern: Tensor = F.interpolate(torch.lerp(grey, coloured, 0.4), size, mode="bilinear")
        return pattern * self._unit(count, 1, 1, 1)
