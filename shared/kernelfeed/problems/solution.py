"""A solution, as SOL-ExecBench or FlashInfer-Bench writes it."""

import re
from typing import Annotated, Any

from pydantic import Field, model_validator

from kernelfeed.problems.definition import KernelFile


class SourceFile(KernelFile):
    path: str
    content: str


class CompileOptions(KernelFile):
    """These defaults apply only where a solution has this object at all."""

    cflags: list[str] = Field(default_factory=list)
    cuda_cflags: list[str] = Field(default_factory=lambda: ["-O3", "--use_fast_math"])
    ld_flags: list[str] = Field(default_factory=lambda: ["-lcuda"])


class BuildSpec(KernelFile):
    languages: Annotated[list[str], Field(min_length=1)]
    target_hardware: list[str] = Field(default_factory=list)
    entry_point: str
    dependencies: list[str] = Field(default_factory=list)
    binding: str | None = None
    destination_passing_style: bool = True
    compile_options: CompileOptions | None = None

    @model_validator(mode="before")
    @classmethod
    def _one_spelling(cls, data: Any) -> Any:
        """FlashInfer-Bench has one `language`, and binds C++ through tvm-ffi by default."""
        if not isinstance(data, dict):
            return data
        data = {name: value for name, value in data.items() if value is not None}
        if "languages" not in data and "language" in data:
            data["languages"] = [data["language"]]
            if data["language"] in ("cpp", "cuda"):
                data.setdefault("binding", "tvm-ffi")
        return data


class Solution(KernelFile):
    name: Annotated[str, Field(min_length=1)]
    definition: str
    author: str
    description: str | None = None
    spec: BuildSpec
    sources: Annotated[list[SourceFile], Field(min_length=1)]

    @property
    def build_spec(self) -> BuildSpec:
        """`spec` in today's spelling, which is not stored, since digests cover the one given.

        In 2025 FlashInfer-Bench named only the function, and that returned its outputs.
        """
        spec, function = self.spec, self.spec.entry_point
        if not function.isidentifier():
            return spec
        defines = re.compile(rf'^def {function}\(|\.def\(\s*"{function}"', re.MULTILINE)
        file = next((source for source in self.sources if defines.search(source.content)), None)
        if file is None:
            return spec
        entry_point = f"{file.path}::{function}"
        return spec.model_copy(
            update={"entry_point": entry_point, "destination_passing_style": False}
        )
