"""Each kind of region and each reduction, exported once and run on other input."""

import onnxruntime
import pytest
import torch
from torch import nn
from torch.export import Dim
from torch.testing import assert_close

import pooling
from pooling.pyramid import AdaptivePool2d
from tests.pooling.oracle import AWKWARD_BOXES


class OverMaps(nn.ModuleList):
    def forward(self, features, boxes):
        return [layer(features) for layer in self]


class OverBoxes(nn.ModuleList):
    def forward(self, features, boxes):
        return [layer(features, boxes) for layer in self]


class OverPyramid(nn.ModuleList):
    def forward(self, features, boxes):
        maps = [features, pooling.max_pool2d(features, 2)]
        return [
            self[0](maps, boxes),
            self[1](dict(zip("ab", maps, strict=True)), boxes, [(18, 22)]),
        ]


def multiscale():
    layer = pooling.MultiScaleRoIAlign(["a", "b"], 2, 2, canonical_scale=56)
    layer.scales = [0.5, 0.25]
    return layer


MODELS = {
    "windows": lambda: OverMaps(
        [
            pooling.MaxPool2d(3, 2, 1, 2, ceil_mode=True),
            pooling.MixedPool2d(2, 2, 1, ceil_mode=True),
            pooling.LpPool2d(3, 2, 1, p=nn.Parameter(torch.tensor(3.0)), dilation=2),
        ]
    ),
    "pyramids": lambda: OverMaps(
        [pooling.SpatialPyramidPool((3, 1), "stochastic"), AdaptivePool2d(1, "mixed")]
    ),
    "boxes": lambda: OverBoxes([pooling.RoIPool((2, 3), 0.5), pooling.RoIAlign(2, 0.5, -1, True)]),
    "levels": lambda: OverPyramid([pooling.RoIPyramidPool((2, 1), (1, 0.5)), multiscale()]),
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.filterwarnings("ignore")
def test_exported_layers_give_the_same_at_other_sizes(name):
    model, example = MODELS[name]().eval(), (torch.randn(2, 3, 9, 11), AWKWARD_BOXES[:4].clone())
    sizes = {0: Dim.AUTO, 2: Dim.AUTO, 3: Dim.AUTO}, {0: Dim.AUTO}
    program = torch.onnx.export(model, example, dynamic_shapes=sizes, verbose=False)
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString())
    inputs = {"features": torch.randn(3, 3, 14, 12), "boxes": AWKWARD_BOXES}
    outputs = session.run(
        None, {each.name: inputs[each.name].numpy() for each in session.get_inputs()}
    )
    assert_close([torch.from_numpy(each) for each in outputs], model(**inputs))
