"""Small targets for the tests of general rules."""

from tests.support import assert_legalizes

MOVEMENT = """
Reshape = { attributes = ["*"] }
Transpose = { attributes = ["*"] }
Squeeze = { attributes = ["*"] }
Unsqueeze = { attributes = ["*"] }
"""
OPS = {
    "Clip": '{ attributes = ["min", "max"] }',
    "Concat": '{ attributes = ["axis"] }',
    "Flatten": '{ attributes = ["axis"] }',
    "Gather": '{ attributes = ["axis"] }',
    "LeakyRelu": '{ attributes = ["alpha"] }',
    "Pad": '{ attributes = ["pads"] }',
    "Slice": '{ attributes = { axes = "*", steps = 1 } }',
    "Split": '{ attributes = ["axis", "split"] }',
    "Squeeze": '{ attributes = ["axes"] }',
    "Transpose": '{ attributes = ["perm"] }',
}


def target_file(tmp_path, ops, keys="", opset=13):
    path = tmp_path / "narrow.toml"
    path.write_text(f"format = 2\nopset = {opset}\n{keys}\n[ops]\n{ops}\n")
    return str(path)


def narrow_target(tmp_path, ops, opset=13, **entries):
    """A float32 target of rank 4 at most, with the ops named in the string and those given as entries."""
    entries = {op: OPS.get(op, "{}") for op in ops.split()} | entries
    lines = "\n".join(f"{op} = {entry}" for op, entry in entries.items())
    return target_file(tmp_path, lines, 'dtypes = ["float32"]\nmax_rank = 4', opset)


def op_types(tmp_path, text, ops, rule, keys="", opset=13, **options):
    """Those of the result, on a target of these ops and the ones that only move data."""
    target = target_file(tmp_path, MOVEMENT + ops, keys, opset)
    return [
        node.op_type
        for node in assert_legalizes(text, target, opset=opset, rule=rule, **options).model.graph.node
    ]
