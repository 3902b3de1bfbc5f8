"""A bundle as the files of its own format, from which it can be read again."""

import json
from pathlib import PurePosixPath

from kernelfeed.problems.bundle import Bundle
from kernelfeed.problems.definition import ProblemCode
from kernelfeed.problems.formats import flashinfer_bench, gpu_mode, kernelbench
from kernelfeed.problems.mapping import operation_slug


def files_of(bundle: Bundle) -> dict[str, bytes]:
    """By relative path. The paths of sources are the sender's: `check_runnable` first."""
    return _problem_and_solution(bundle) | (
        {"NOTICE": bundle.notice.encode()} if bundle.notice else {}
    )


def _problem_and_solution(bundle: Bundle) -> dict[str, bytes]:
    definition, code = bundle.definition, bundle.definition.problem_code
    if code is None:
        return _of_definition(bundle)
    texts = {source.path: source.content for source in bundle.solution.sources}
    if bundle.problem_format is kernelbench.FORMAT:
        texts[f"{operation_slug(definition)}.py"] = definition.reference or ""
    else:
        files = code.files | {"reference.py": definition.reference or ""}
        texts |= files | {"task.yml": _task(bundle, code, list(files))}
    return {path: text.encode() for path, text in texts.items()}


def _task(bundle: Bundle, code: ProblemCode, files: list[str]) -> str:
    entry = {"name": bundle.solution.sources[0].path, "source": gpu_mode.SUBMISSION}
    task = {
        "files": [entry, *({"name": name, "source": name} for name in files)],
        "lang": "py",
        "description": bundle.definition.description,
        "config": {"main": "eval.py"},
        "ranking_by": code.ranking_by,
        "tests": code.tests,
        "benchmarks": [workload.parameters for workload in bundle.workloads],
    }
    return "".join(f"{key}: {json.dumps(value)}\n" for key, value in task.items())


def _of_definition(bundle: Bundle) -> dict[str, bytes]:
    name, files = operation_slug(bundle.definition), {}
    places = ["definition.json", "workload.jsonl", "solution.json"]
    if bundle.problem_format is flashinfer_bench.FORMAT:
        # Its workloads are found by the definition's own name, if that can name a file.
        exact = bundle.definition.name
        name = exact if PurePosixPath(exact).name == exact and exact[0] != "." else name
        places = [f"definitions/{name}.json", f"workloads/{name}.jsonl", "solutions/solution.json"]
    workloads = [workload.model_dump(exclude_none=True) for workload in bundle.workloads]
    for given in (given for workload in workloads for given in workload["inputs"].values()):
        if (digest := given.pop("digest", None)) in bundle.files:
            given["path"] = f"blob/{digest.removeprefix('sha256:')}.safetensors"
            files[given["path"]] = bundle.files[digest]
    texts = (
        bundle.definition.model_dump_json(indent=1, exclude_none=True),
        "\n".join(map(json.dumps, workloads)),
        bundle.solution.model_dump_json(indent=1, exclude_none=True),
    )
    return files | {place: f"{text}\n".encode() for place, text in zip(places, texts, strict=True)}
