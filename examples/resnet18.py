"""Classify a photograph with ResNet-18, on every device.

Usage: python resnet18.py MODEL.safetensors PHOTO

The weights are the file model.safetensors of timm/resnet18.a1_in1k on the Hugging Face Hub.
"""

import sys

import isobit as ib
from isobit import image, nn

Weights = dict[str, ib.Array]
SIDE = 224


def with_norms_folded(weights: Weights) -> Weights:
    """Scale each convolution by the batch norm that follows it, and give it that norm's shift as a bias."""
    folded = {"fc.weight": weights["fc.weight"], "fc.bias": weights["fc.bias"]}
    for layer in (name.removesuffix(".weight") for name, array in weights.items() if array.ndim == 4):
        norm = layer.replace("conv", "bn").replace("downsample.0", "downsample.1")
        scale = weights[f"{norm}.weight"] / ib.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        folded[f"{layer}.weight"] = weights[f"{layer}.weight"] * scale[:, None, None, None]
        folded[f"{layer}.bias"] = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale
    ib.eval(*folded.values())
    return folded


def logits(model: Weights, images: ib.Array) -> ib.Array:
    """Run the network on NHWC images. A convolution, its bias, the residual sum and the ReLU are one kernel."""

    def convolve(x: ib.Array, layer: str, stride: int = 1) -> ib.Array:
        weights = model[f"{layer}.weight"]
        return nn.conv2d(
            x, weights, model[f"{layer}.bias"], stride=stride, padding=weights.shape[2] // 2, layout="nhwc"
        )

    x = nn.max_pool2d(nn.relu(convolve(images, "conv1", 2)), 3, stride=2, padding=1, layout="nhwc")
    for block in (f"layer{stage}.{number}" for stage in range(1, 5) for number in range(2)):
        shrinks = f"{block}.downsample.0.weight" in model
        inner = nn.relu(convolve(x, f"{block}.conv1", 2 if shrinks else 1))
        x = nn.relu(convolve(inner, f"{block}.conv2") + (convolve(x, f"{block}.downsample.0", 2) if shrinks else x))
    return nn.global_avg_pool2d(x, layout="nhwc") @ model["fc.weight"].T + model["fc.bias"]


def prepared(photo: ib.Array) -> ib.Array:
    """Make a batch of one from the middle of a photograph, scaled as the network's training images were."""
    colours = ib.astype(photo, ib.float32) / ib.iinfo(photo.dtype).max
    if colours.ndim == 2 or colours.shape[2] < 3:
        colours = image.gray_to_rgb(colours if colours.ndim == 2 else colours[..., 0])
    side = max(1, round(0.95 * min(colours.shape[:2])))
    top, left = ((extent - side) // 2 for extent in colours.shape[:2])
    middle = colours[top : top + side, left : left + side, :3]
    if side > SIDE:
        middle = image.gaussian_filter(middle, 0.4 * side / SIDE, channels_last=True)
    small = image.resize(middle, SIDE, interpolation="bicubic", channels_last=True)
    mean, deviation = ib.asarray([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], device=photo.device)
    return ((small - mean) / deviation)[None]


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    for device in ib.devices():
        if device.backend != "interp":
            model = with_norms_folded(ib.load_safetensors(sys.argv[1], device=device))
            values, classes = ib.top_k(logits(model, prepared(image.read(sys.argv[2], device=device)))[0], 3)
            print(f"{device}: ImageNet classes {classes.tolist()}, logits", *(f"{float(it):.4f}" for it in values))
