"""How far this machine can take a solution: run it, interpret it, build it, or only import it."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from kernelfeed.harness.child.wire import KernelError, Message
from kernelfeed.harness.machine import Machine
from kernelfeed.harness.sandbox.limits import ProcessLostError
from kernelfeed.manifests import names
from kernelfeed.problems.bundle import Bundle
from kernelfeed.problems.languages import PACKAGES, Language, lacking, language_of, needs_of

Reach = Literal["run", "interpret", "build", "import"]

_WITHOUT_A_GPU: dict[Language, Reach] = {
    "pytorch": "run",
    "cpp": "run",
    "triton": "interpret",
    "helion": "interpret",
    # It is called, and stopped once its first kernel has compiled.
    "cute_dsl": "interpret",
    "cuda": "build",
    "cutile": "import",
    "tilelang": "import",
    "cudnn_frontend": "import",
}
# What CUDA is compiled for without a GPU, unless the solution names one that we know.
_DEFAULT_TARGET = "sm_90"
_NOT_INTERPRETED = re.compile(r"libdevice|inline_asm|[Tt]ensor_?[Dd]escriptor|dot_scaled|\.extra\b")
_BLACKWELL = re.compile(r"tcgen05|sm_?10[03]|blackwell", re.IGNORECASE)


@dataclass(frozen=True)
class Support:
    bundle: Bundle
    machine: Machine

    @cached_property
    def language(self) -> Language:
        return language_of(self.bundle.solution)

    @cached_property
    def reach(self) -> Reach:
        # One that imports its language only if it is there has another way, and takes it.
        is_absent = self.language in PACKAGES.keys() - self.machine.installed - self._needs
        return "run" if self.machine.gpu or is_absent else _WITHOUT_A_GPU[self.language]

    @property
    def compiles(self) -> bool:
        """Its loading, and its calls, may then take as long as a build."""
        return bool(self._needs - {"triton"})

    @property
    def plan(self) -> Message:
        """What the kernel's process needs to build it."""
        solution = self.bundle.solution
        built = solution.model_copy(update={"spec": solution.build_spec})
        present = {self.language} & {"pytorch", *self.machine.installed}
        return {
            "solution": built.model_dump(exclude_none=True),
            "uses": sorted(self._needs | present),
            "architecture": self._architecture,
        }

    def require(self) -> None:
        """Raises `KernelError` if the machine could not judge it."""
        if missing := self._needs.difference(self.machine.installed):
            raise KernelError("incomplete_evidence", lacking(missing))
        if self.reach == "interpret" and self.language == "triton" and _has_bfloat16(self.bundle):
            reason = "This needs a GPU: Triton's interpreter gets bfloat16 arithmetic wrong."
            raise KernelError("incomplete_evidence", reason)

    def stop(self) -> KernelError:
        """For one that has been built or imported, and can go no further."""
        built = f"compiles for {self._architecture} and links"
        done = built if self.reach == "build" else "can be imported"
        return KernelError("incomplete_evidence", f"It {done}, but running it needs a GPU.")

    def excused(self, error: KernelError) -> KernelError:
        """What is raised in place of a GPU may be the doing of what stands in for it."""
        texts = (source.content for source in self.bundle.solution.sources)
        is_faithful = self.language == "triton" and not any(map(_NOT_INTERPRETED.search, texts))
        if self.reach != "interpret" or is_faithful or error.status != "runtime_error":
            return error
        kind = ProcessLostError if isinstance(error, ProcessLostError) else KernelError
        return kind("incomplete_evidence", f"This needs a GPU. Without one: {error}")

    @cached_property
    def _needs(self) -> frozenset[str]:
        return needs_of(self.bundle.solution)

    @property
    def _architecture(self) -> str:
        if self.machine.gpu:
            return self.machine.gpu.architecture
        solution = self.bundle.solution
        named = (names.hardware(name).architecture for name in solution.spec.target_hardware)
        is_blackwell = any(_BLACKWELL.search(source.content) for source in solution.sources)
        default = "sm_100" if is_blackwell else _DEFAULT_TARGET
        return next((name for name in named if name != "unknown"), default)


def _has_bfloat16(bundle: Bundle) -> bool:
    definition = bundle.definition
    texts = [tensor.dtype for tensor in (*definition.inputs.values(), *definition.outputs.values())]
    if definition.problem_code:
        texts = [definition.reference or "", *(workload.name for workload in bundle.workloads)]
    in_kernel = any(
        re.search(r"\btl\.bfloat16", source.content) for source in bundle.solution.sources
    )
    return in_kernel or any("bfloat16" in text or "=bf16" in text for text in texts)
