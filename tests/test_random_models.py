from random_models import Tally, judge

from onnxfold_native import _core

MODELS = 4000
NO_OPS = (
    "Identity Cast CastLike Dropout Reshape Flatten Expand Tile Slice Pad Transpose Concat Split Add Sub Mul "
    "Div Where SequenceAt OptionalGetElement"
)


def test_random_models_keep_the_promise_and_reach_every_rule():
    tally = Tally()
    for seed in range(MODELS):
        judge(seed, tally)
    assert tally.models > 0.8 * MODELS

    reached = set(tally.rules) | {(rule, "") for rule, _ in tally.rules}
    wanted = set(_core.rewrites()) | {("remove_no_op", op_type) for op_type in NO_OPS.split()}
    wanted |= {("merge_equal_nodes", ""), ("merge_equal_constants", ""), ("inline_branch", "If")}
    wanted |= {("evaluate", op_type) for op_type in ("Loop", "Scan", "Shape", "SequenceAt")}
    assert wanted - reached == set()
