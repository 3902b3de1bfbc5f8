"""A bundle as the files of its own format, from which it can be read again."""

import json
import re
from pathlib import PurePosixPath

from kernelfeed.errors import InvalidError
from kernelfeed.problems.bundle import Bundle
from kernelfeed.problems.definition import ProblemCode
from kernelfeed.problems.formats import flashinfer_bench, gpu_mode, kernelbench
from kernelfeed.problems.mapping import operation_slug
from kernelfeed.problems.plain_files import CODE_SUFFIXES
from kernelfeed.text import clip

_READABLE = (*CODE_SUFFIXES, ".c", ".h", ".hpp", ".cuh", ".hip", ".inl", ".ptx")


def folder_name(bundle: Bundle) -> str:
    """The definition's own name if that can name a file, since some formats go by it."""
    name = bundle.definition.name
    is_plain = re.fullmatch(r"\w[\w .+-]*", name) and len(name.encode()) <= 200
    return name if is_plain else operation_slug(bundle.definition)


def files_of(bundle: Bundle) -> dict[str, bytes]:
    """By relative path. Raises `InvalidError` if the sender's paths would do harm."""
    files = _problem_and_solution(bundle)
    if unsafe := [path for path in files if _is_unsafe(path)]:
        raise InvalidError("BAD_PATH", f"Its file {clip(unsafe[0], 80)!r} is not safe to save.")
    return files | ({"NOTICE": bundle.notice.encode()} if bundle.notice else {})


def _is_unsafe(path: str) -> bool:
    """Git, editors and shells run what they find in hidden files, outside any sandbox."""
    parts = PurePosixPath(path).parts
    return not (parts and path.isprintable()) or any(part[0] in "./" for part in parts)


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
    name, files = folder_name(bundle), {}
    places = ["definition.json", "workload.jsonl", "solution.json"]
    if bundle.problem_format is flashinfer_bench.FORMAT:
        places = [f"definitions/{name}.json", f"workloads/{name}.jsonl", "solutions/solution.json"]
    workloads = [workload.model_dump(exclude_none=True) for workload in bundle.workloads]
    for given in (given for workload in workloads for given in workload["inputs"].values()):
        if (digest := given.pop("digest", None)) in bundle.files:
            given["path"] = f"blob/{digest.removeprefix('sha256:')}.safetensors"
            files[given["path"]] = bundle.files[digest]
    solution = bundle.solution.model_dump(exclude_none=True)
    for source in solution["sources"]:
        # Code stands beside the JSON, where it can be read and changed. The rest stays in it.
        path = PurePosixPath(places[-1]).parent / source["path"]
        in_a_file = not {*places, "NOTICE"}.isdisjoint(map(str, path.parents))
        if path.suffix in _READABLE and not (in_a_file or _is_unsafe(source["path"])):
            files[str(path)] = source.pop("content").encode()
    texts = (
        bundle.definition.model_dump_json(indent=1, exclude_none=True),
        "\n".join(map(json.dumps, workloads)),
        json.dumps(solution, indent=1, ensure_ascii=False),
    )
    return files | {place: f"{text}\n".encode() for place, text in zip(places, texts, strict=True)}
