"""A model as one ONNX graph, from pixels (or features) to class probabilities."""

import json
import logging
import warnings
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor, nn

from subalign.alignment.predictor import PREDICTOR_TYPES, Predictor
from subalign.core.errors import SubalignError
from subalign.core.records import flatten, restore
from subalign.core.storage import Arrays, replacing
from subalign.model import Model
from subalign.prediction import network_name
from subalign.tafe.backbones import for_inference
from subalign.tafe.inference import as_images, load_extractor
from subalign.tafe.spec import weights_file


class _Graph(nn.Module):
    def __init__(self, extractor: nn.Module | None, predictor: Predictor) -> None:
        super().__init__()
        self.extractor = extractor
        arrays: Arrays = {}
        self._tree = flatten(predictor, arrays)
        self._names = list(arrays)
        for name, array in arrays.items():
            self.register_buffer(f"array_{name}", torch.tensor(array, dtype=torch.float32))

    def forward(self, samples: Tensor) -> Tensor:
        features = self.extractor(as_images(samples).contiguous()) if self.extractor else samples
        tensors = {name: getattr(self, f"array_{name}") for name in self._names}
        predictor = restore(self._tree, tensors, PREDICTOR_TYPES)
        return torch.softmax(predictor.logits(features, torch), 1)


def export_onnx(model: Model, path: Path, target: int | None = None) -> None:
    if not find_spec("onnxscript"):
        raise SubalignError("export needs the onnx extra: pip install onnx onnxscript")
    if path.suffix.lower() != ".onnx":
        raise SubalignError(f"{path}: the file's name must end in .onnx")
    spec, predictor = model.tafe.spec, model.predictor(target)
    preprocessing: dict[str, object]
    if spec:
        weights = weights_file(model.tafe.folder, network_name(model, target))
        graph, name = (
            _Graph(for_inference(spec, load_extractor(spec, weights)), predictor),
            "pixels",
        )
        example = torch.zeros(2, spec.size, spec.size, 3, dtype=torch.uint8)
        preprocessing = {
            "input": "uint8 RGB, batch × height × width × 3; normalisation is in the graph",
            "resize": spec.resize,
            "resize_applies_to": "both sides" if spec.squash else "the shorter side",
            "interpolation": spec.interpolation,
            "centre_crop": spec.size,
        }
    else:
        graph, name = _Graph(None, predictor), "features"
        example = torch.zeros(2, model.schema.width or 0)
        preprocessing = {"input": "float32, batch × width", "columns": model.schema.columns}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the exporter's notes on its own internals
        program = torch.onnx.export(
            graph.eval(),
            (example,),
            input_names=[name],
            output_names=["probabilities"],
            dynamic_shapes=({0: torch.export.Dim("batch")},),
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    program.model.metadata_props["classes"] = json.dumps(model.classes)
    program.model.metadata_props["preprocessing"] = json.dumps(preprocessing)
    with replacing(path) as draft:
        program.save(draft, external_data=False)
