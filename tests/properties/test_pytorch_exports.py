"""Small PyTorch models whose exports hold an If or a Loop."""

import io

import onnx
import pytest
from support import assert_same, fold_as_promised, ops, run

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore")


class Squeeze(torch.nn.Module):
    def forward(self, x):
        return x.relu().reshape(x.shape[0], -1, 1).squeeze(2).squeeze(0) * 2


class CrossEntropy(torch.nn.Module):
    def forward(self, x):
        scores = x.reshape(x.shape[0], -1, x.shape[1] // 4).squeeze(2)
        return torch.nn.functional.cross_entropy(scores, x.argmax(1))


class Bag(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.bag = torch.nn.EmbeddingBag(10, 3, mode="sum")

    def forward(self, x):
        indices = (x.abs() * 3).long().clamp(max=9).flatten()
        return self.bag(indices, torch.arange(x.shape[0]) * 4).unsqueeze(1).squeeze(1)


class Append(torch.nn.Module):
    def forward(self, x):
        rows = []
        for index in range(x.size(0)):
            if x.dim() == 2:
                rows.append(x[index] * index)
        return torch.stack(rows)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("module", [Squeeze, CrossEntropy, Bag, Append])
def test_the_answers_stay_and_static_ifs_go(module, dynamic):
    torch.manual_seed(0)
    exported, example = io.BytesIO(), torch.randn(3, 4)
    instance = torch.jit.script(module()) if module is Append else module().eval()
    axes = {"x": {0: "batch"}} if dynamic else None
    torch.onnx.export(
        instance,
        (example,),
        exported,
        input_names=["x"],
        dynamic_axes=axes,
        opset_version=17,
        dynamo=False,
        do_constant_folding=False,
    )
    original = onnx.load_from_string(exported.getvalue())
    folded, _ = fold_as_promised(original)
    assert ops(original)["If"] + ops(original)["Loop"] > 0 or (module in (Squeeze, CrossEntropy) and not dynamic)
    for batch in (1, 3, 5) if dynamic else (3,):
        feed = {"x": torch.randn(batch, 4).numpy()}
        assert_same(run(folded, feed), run(original, feed))
    assert ops(folded)["If"] == (module is Squeeze and dynamic)
