"""What the source alone shows to be against our rules. It is a guess, and disputes no claim."""

import re

from kernelfeed.problems.languages import Language
from kernelfeed.problems.solution import Solution

# How an ELF file (a library or a cubin) and a fatbin begin, in base64, hex and escapes.
_BINARY = re.compile(
    r"(?:f0VMRg|UO1Vug)[A-Za-z0-9+/]{50}|(?i:7f454c46|50ed55ba)[0-9A-Fa-f]{50}"
    r"|\\x7fELF\\x0[12]|(?i:0x7f,\s*0x45,\s*0x4c,\s*0x46,)"
)
_COMMENT_LINE = re.compile(r"^[ \t]*(?:#(?!\s*define)|//).*", re.MULTILINE)
_OWN_KERNEL = {
    "triton": re.compile(r"\bjit\b"),
    "cuda": re.compile(r"__global__|cublas|cudnn|cutlass|cufft|cub::|thrust::"),
}


def violation(solution: Solution, language: Language) -> str | None:
    for source in solution.sources:
        if _BINARY.search(_COMMENT_LINE.sub("", source.content)):
            return f"{source.path} holds a compiled binary. A solution is built from source."
    kernel = _OWN_KERNEL.get(language)
    if kernel and not any(kernel.search(source.content) for source in solution.sources):
        return f"It is declared as {language}, but defines no {language} kernel."
    return None
