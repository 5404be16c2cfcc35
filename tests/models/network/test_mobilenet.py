import timm
import torch
from torch.testing import assert_close

from models.network.trunks import IMAGENET_MEAN, IMAGENET_STD
from models.network.trunks.mobilenet import NAME, MobileNet
from models.spec import ModelSpec


def test_refit_keeps_timms_outputs_and_gradients(monkeypatch):
    def make(*_, **__):
        torch.manual_seed(0)
        body = create(NAME, features_only=True, out_indices=(2, 3, 4))
        for norm in body.modules():
            if isinstance(norm, torch.nn.BatchNorm2d):
                norm.running_mean.normal_(std=0.1)
                norm.running_var.uniform_(0.5, 2)
        return body.double().eval()

    create = timm.create_model
    monkeypatch.setattr(timm, "create_model", make)
    stock, ours = make(), MobileNet(ModelSpec(), False, None).double().train()
    pixels = torch.randint(256, (2, 64, 96, 3), dtype=torch.uint8)
    images = (pixels - torch.tensor(IMAGENET_MEAN)) / torch.tensor(IMAGENET_STD)
    outputs = ours(pixels), stock(images.permute(0, 3, 1, 2).double())
    assert_close(*outputs, atol=1e-5, rtol=1e-5)

    names = ["2.1.conv_pw.weight", "2.1.conv_dw.weight", "3.0.conv_dw.weight"]
    weights = [list(map(body.blocks.get_parameter, names)) for body in (ours.body, stock)]
    weights[0].append(ours.body.blocks[3][0].conv_dw.bias)
    weights[1].append(stock.blocks[3][0].bn2.bias)
    gradients = map(torch.autograd.grad, (maps[-1].sum() for maps in outputs), weights)
    assert_close(*gradients, atol=1e-5, rtol=1e-4)
