import json

import pytest

from tests.support.kernels import bundle_of


@pytest.fixture
def problem(tmp_path, monkeypatch):
    """`y = 2x + 1` at two sizes, in the working folder, with `add(name, body)` for solutions."""
    bundle = bundle_of("", workloads=[{"uuid": f"size-{n}", "axes": {"n": n}} for n in (64, 4096)])
    (folder := tmp_path / "affine").mkdir()
    (folder / "definition.json").write_text(bundle.definition.model_dump_json(exclude_none=True))
    lines = (json.dumps(each.model_dump(exclude_none=True)) for each in bundle.workloads)
    (folder / "workload.jsonl").write_text("\n".join(lines))
    monkeypatch.chdir(tmp_path)

    def add(name, body="return x * 2 + 1", before=""):
        (file := folder / name).parent.mkdir(exist_ok=True)
        file.write_text(f"{before}\ndef run(x):\n    {body}\n")

    return add
