import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

from subalign import SubalignError
from subalign.core.domains import StoredDomain
from subalign.core.storage import read_arrays
from subalign.settings import Settings
from subalign.tafe import backbones, batches, recipe
from subalign.tafe.hardware import Hardware, choose_hardware
from subalign.tafe.inference import Featuriser, as_images
from subalign.tafe.learner import Learner
from subalign.tafe.objective import Objective
from subalign.tafe.spec import SavedTafe
from subalign.tafe.step import extract_features, train_tafe
from support import DINO, TINY_RESNET, prepare, run_steps, save, settings_for, write_digits

CPU = Hardware(torch.device("cpu"), bfloat16=False)


def train(folder, pair, keys=None):
    workspace = prepare(folder, *pair, keys)
    train_tafe(workspace, settings_for(*pair, keys))
    return SavedTafe(workspace.tafe)


def test_the_digit_network_learns(digit_run):
    assert digit_run.metrics["accuracy"] > 0.85


def test_the_paper_network_and_recipe_are_as_written():
    layers = backbones.digit_network(32, paper=True)
    convolutions = [(m.out_channels, m.kernel_size) for m in layers if isinstance(m, nn.Conv2d)]
    assert convolutions == [(width, (3, 3)) for width in (32, 32, 64, 64, 128, 128)]
    assert not any("Norm" in type(layer).__name__ for layer in layers)
    plan = recipe.choose_recipe(Settings(recipe="paper"), "digits", 1000, 10)
    assert (plan.source_batch, plan.target_batch, plan.rate_at(0), plan.warm_up_steps) == (
        512,
        512,
        2e-4,
        0,
    )
    assert (plan.entropy_weight, plan.balance_weight, plan.estimates_shares) == (0.1, 1.0, False)


@pytest.mark.parametrize(
    ("name", "side", "backbone", "trained"),
    [
        ("default", 32, "digits", True),
        ("default", 300, "vit_small_patch14_dinov2.lvd142m", False),
        ("paper", 300, "resnet50.tv_in1k", True),
    ],
)
def test_auto_backbone(name, side, backbone, trained):
    settings = Settings(recipe=name)
    assert recipe.backbone_name(settings, side) == backbone
    assert recipe.is_trained(settings, backbone) == trained


def test_the_source_only_network_never_sees_the_target(tmp_path):
    source, *targets = write_digits(tmp_path, names=("s", "t", "u"))
    first, second = (train(tmp_path / f"w{t.name}", (source, t)).info["files"] for t in targets)
    assert first["source_only.safetensors"] == second["source_only.safetensors"]
    assert first["tafe.safetensors"] != second["tafe.safetensors"]


@pytest.mark.parametrize("keys", [{"recipe": "paper"}, {"tafe.finetune": True}])
def test_a_pretrained_backbone_is_fine_tuned(tmp_path, keys):
    pair = write_digits(tmp_path, 11, side=80)
    keys = keys | {"tafe.backbone": TINY_RESNET, "tafe.image_size": 64, "tafe.steps": 150}
    workspace, metrics = run_steps(tmp_path / "work", *pair, keys)
    tuned = read_arrays(workspace.tafe / "tafe.safetensors")["body.conv1.0.weight"]
    start = backbones.pretrained(TINY_RESNET, 64)[1].state_dict()["body.conv1.0.weight"].numpy()
    assert 0 < np.abs(tuned - start).mean() < np.abs(start).mean()
    assert metrics["source_accuracy"] > 0.6


def test_images_decoded_on_demand_train_like_images_held_in_memory(tmp_path, digits, monkeypatch):
    held = train(tmp_path / "a", digits)
    monkeypatch.setattr(batches, "_HOST_BUDGET_BYTES", 0)
    assert train(tmp_path / "b", digits).identity == held.identity


def test_colour_can_be_the_class_and_sizes_can_be_mixed(tmp_path):
    rng = np.random.default_rng(0)
    for domain in "st":
        for channel, name in enumerate(("red", "green")):
            for i in range(17):
                pixels = rng.integers(0, 90, (10 + i, 12, 3), np.uint8)
                pixels[..., channel] += 140
                save(tmp_path / domain / name / f"{i}.png", pixels)
    assert (
        run_steps(tmp_path / "work", tmp_path / "s", tmp_path / "t", {"tafe.steps": 60})[1][
            "accuracy"
        ]
        == 1
    )


@pytest.mark.parametrize("name", [TINY_RESNET, DINO])
def test_features_are_timms_own_whatever_the_batch(name):
    import timm
    from sklearn.datasets import load_sample_images

    photos = [photo[i * 9 :, i * 20 :] for photo in load_sample_images().images for i in range(4)]
    size = 224 if name == DINO else 160
    sized = {"img_size": size} if name == DINO else {}
    reference = timm.create_model(name, pretrained=True, num_classes=0, **sized).eval()
    config = timm.data.resolve_model_data_config(reference) | {"input_size": (3, size, size)}
    transform = timm.data.create_transform(**config)
    expected = reference(torch.stack([transform(Image.fromarray(p)) for p in photos])).detach()
    featuriser = Featuriser(*backbones.pretrained(name, None), choose_hardware(Settings().compute))
    together = featuriser(photos)
    assert torch.cosine_similarity(torch.tensor(together), expected).min() > 0.99
    assert (np.concatenate([featuriser([photo]) for photo in photos]) == together).all()


def test_folding_batch_norm_changes_nothing():
    spec, extractor = backbones.pretrained(TINY_RESNET, 64)
    pixels = np.random.default_rng(0).integers(0, 255, (3, 64, 64, 3), np.uint8)
    expected = extractor.eval()(as_images(torch.tensor(pixels))).detach().numpy()
    assert Featuriser(spec, extractor, CPU).on_pixels(pixels) == pytest.approx(expected, abs=1e-4)
    assert not any(isinstance(module, nn.BatchNorm2d) for module in extractor.modules())


def test_a_frozen_backbone_extracts_each_image_once(tmp_path, monkeypatch):
    monkeypatch.setenv("SUBALIGN_CACHE", str(tmp_path / "cache"))
    source, *targets = write_digits(tmp_path, 4, names=("s", "t", "u"))
    keys, counts, real = {"tafe.backbone": DINO, "tafe.image_size": 28}, [], Featuriser.__call__
    monkeypatch.setattr(Featuriser, "__call__", lambda s, x: counts.append(len(x)) or real(s, x))

    def extract(target):
        workspace = prepare(tmp_path / "work", source, target, keys)
        for step in (train_tafe, extract_features):
            step(workspace, settings_for(source, target, keys))
        return StoredDomain(workspace.features.source).features[:]

    first = extract(targets[0])
    assert (extract(targets[1]) == first).all()
    assert sum(counts) == 36
    (cache,) = (tmp_path / "cache/features").iterdir()
    cache.write_bytes(cache.read_bytes().replace(first[0].tobytes(), first[1].tobytes()))
    assert (extract(targets[1]) == first).all()
    assert sum(counts) == 37


@pytest.mark.parametrize("fault", [lambda loss: loss * torch.nan, lambda loss: -100 * loss])
def test_a_collapse_falls_back_to_the_last_good_state(tmp_path, digits, monkeypatch, capsys, fault):
    real = Objective.__call__

    def faulty(self, learner, step, lesson):
        loss = real(self, learner, step, lesson)
        return fault(loss) if lesson and step > 45 else loss

    monkeypatch.setattr(Objective, "__call__", faulty)
    workspace, metrics = run_steps(tmp_path, *digits, {"tafe.steps": 120})
    assert "went back to the last good state" in capsys.readouterr().err
    assert SavedTafe(workspace.tafe).info["notes"]
    assert metrics["unaligned_accuracy"] > 0.85


def test_a_nan_loss_stops_the_paper_recipe(tmp_path, digits, monkeypatch):
    real = Objective.__call__
    monkeypatch.setattr(Objective, "__call__", lambda *arguments: real(*arguments) * torch.nan)
    with pytest.raises(SubalignError, match=r"not finite.*tafe\.learning_rate"):
        train(tmp_path, digits, {"recipe": "paper"})
    assert not (tmp_path / "models/tafe").exists()


def test_running_out_of_memory_names_the_setting(tmp_path, digits, monkeypatch):
    def exhausted(*_):
        raise torch.OutOfMemoryError("CUDA out of memory.")

    monkeypatch.setattr(Learner, "logits", exhausted)
    with pytest.raises(SubalignError, match=r"lower tafe\.batch_size"):
        train(tmp_path, digits)


def test_an_unknown_backbone_names_the_key(tmp_path, digits):
    with pytest.raises(SubalignError, match=r"tafe\.backbone: 'resnet5O'"):
        train(tmp_path, digits, {"tafe.backbone": "resnet5O"})


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_training_on_a_gpu(tmp_path, digits):
    assert (
        run_steps(tmp_path, *digits, {"tafe.steps": 80, "compute.device": "cuda"})[1]["accuracy"]
        > 0.9
    )


def test_capturing_a_graph_leaves_no_trace_and_happens_once_per_shape(monkeypatch):
    """The logic of the CUDA path, with a stand-in that makes trial runs as torch's capture does."""
    captured = []

    def capture(module, sample, **_):
        captured.append(module(*sample).shape)
        return module

    monkeypatch.setattr(torch.cuda, "make_graphed_callables", capture)
    plan = recipe.choose_recipe(Settings(), "digits", 100, 3)
    extractor = backbones.build(backbones.digit_spec(16, paper=False))
    learner = Learner(extractor, nn.Linear(128, 3), plan, CPU)
    before = learner.state()
    for count in (4, 6, 4):
        learner._graph(torch.rand(count, 3, 16, 16))
    assert captured == [(4, 3), (6, 3)]
    assert all(value.equal(before[name]) for name, value in learner.state().items())
