import pytest
from properties.random_models import Tally, judge
from properties.random_models.interface_judge import judge_interface
from properties.random_models.judge import NO_ORACLE_WHEN_LOWERED
from support.long_run import how_many, long_run_only
from support.systems import needs_current_onnx

from onnxfold_native import _core
from onnxfold_native._job.profiles import BUILT_IN

pytestmark = needs_current_onnx

MODELS = how_many(200, 4500)
NO_OPS = (
    "Identity Cast CastLike Dropout Reshape Flatten Expand Tile Slice Pad Transpose Concat Split Add Sub Mul "
    "Div Where Resize SequenceAt OptionalGetElement"
)
# ONNX Runtime cannot run these, so test_specification_cases.py alone holds them to the promise.
NO_ORACLE = "DequantizePacked Expm1 GeGLU GroupedMatMul ImageDecoder Log1p LogCumSumExp Pack SwiGLU Unpack"


@pytest.fixture(scope="module")
def tally():
    tally = Tally()
    for seed in range(MODELS):
        judge(seed, tally)
    return tally


def test_random_models_keep_the_promise(tally):
    assert tally.models > 0.8 * MODELS
    assert tally.runs > 8 * tally.models
    assert tally.smaller_targets["reached"] > 0.7 * tally.models
    assert min(tally.consumers[name] for name in BUILT_IN) > 0.1 * tally.models
    assert tally.refusals.total() < 0.02 * tally.models


def test_random_models_take_another_interface():
    tally = Tally()
    for seed in range(MODELS // 2):
        judge_interface(seed, tally)
    assert tally.batches["taken of 1"] > tally.batches["refused of 1"]
    assert min(tally.batches["outputs taken of 2"], tally.batches["resized"], tally.rules["narrow_integers", ""]) > 0


@long_run_only
def test_they_reach_every_rewrite(tally):
    reached = set(tally.rules) | {(rule, "") for rule, _ in tally.rules}
    wanted = {(rule, op_type) for rule, _, op_types in _core.rewrites() for op_type in op_types.split(" ")}
    wanted |= {("remove_no_op", op_type) for op_type in NO_OPS.split()}
    wanted = {(rule, op_type) for rule, op_type in wanted if op_type not in NO_ORACLE_WHEN_LOWERED}
    wanted.remove(("spell_out_definition", ""))  # it needs the user's own
    # These are for odd models, which test_mending.py and test_respellings.py build.
    assert {one for one in wanted - reached if _core.passes_of_rules()[one[0]] not in ("mend", "consumer")} == set()


@long_run_only
def test_they_reach_every_operator(tally):
    known = {(domain, op_type) for domain, op_type, _, _ in _core.operators()}
    assert known - set(tally.operators) == {("", op_type) for op_type in NO_ORACLE.split()}


@long_run_only
def test_they_reach_every_evaluator(tally):
    wanted = {op_type for _, op_type, route, _ in _core.operators() if route in ("native", "reference")}
    evaluated = {op_type for rule, op_type in tally.rules if rule == "evaluate"}
    assert (wanted | {"Loop", "Scan"}) - evaluated <= set(NO_ORACLE.split())
