import pytest

from kernelfeed.problems.languages import lacking, language_of, needs_of
from kernelfeed.problems.solution import Solution

LOADER = "from torch.utils.cpp_extension import load_inline\n"
NVCC = {"cxx", "nvcc"}


@pytest.mark.parametrize(
    ("declared", "path", "text", "language", "needs"),
    [
        ("pytorch", "k.py", "import torch  # not import triton", "pytorch", set()),
        (
            "pytorch",
            "k.py",
            "import triton.language\n@triton.jit\ndef k(): ...",
            "triton",
            {"triton"},
        ),
        ("pytorch", "k.py", "import triton", "pytorch", {"triton"}),
        ("pytorch", "k.py", "try:\n import helion\nexcept ImportError: ...", "helion", set()),
        ("pytorch", "k.py", "def run():\n from cuda import tile", "cutile", {"cutile"}),
        ("pytorch", "k.py", "from torch.backends import cudnn", "pytorch", set()),
        ("cudnn_frontend", "k.py", "import cudnn", "cudnn_frontend", {"cudnn_frontend"}),
        ("cute_dsl", "k.py", "import cutlass.cute as cute", "cute_dsl", {"cute_dsl"}),
        ("TileLang", "k.py", "import tilelang", "tilelang", {"tilelang"}),
        ("tilelang", "k.py", "import torch", "pytorch", set()),
        ("python", "k.py", f"{LOADER}load_inline('a', 'int f();')", "pytorch", {"cxx", "ninja"}),
        ("python", "k.py", f"{LOADER}load_inline(cuda_sources=s)", "pytorch", NVCC | {"ninja"}),
        ("python", "k.py", LOADER, "pytorch", set()),
        ("python", "k.py", "def broken(:", "pytorch", set()),
        ("cuda_cpp", "k.cu", "#include <cute/tensor.hpp>", "cuda", NVCC | {"cutlass"}),
        ("cudnn", "k.cu", "#include <cudnn.h>\n// #include <cublas.h>", "cuda", NVCC | {"cudnn"}),
        ("cpp", "k.cpp", "#include <cublas_v2.h>", "cuda", NVCC | {"cublas"}),
        ("cpp", "k.cpp", "#include <cmath>", "cpp", {"cxx"}),
    ],
)
def test_a_solution_goes_by_what_it_uses(declared, path, text, language, needs):
    solution = Solution(
        name="s",
        definition="d",
        author="a",
        spec={"languages": [declared], "entry_point": f"{path}::run"},
        sources=[{"path": path, "content": text}],
    )
    assert (language_of(solution), needs_of(solution)) == (language, needs)


def test_what_is_lacking_comes_with_the_command_that_installs_it():
    assert "`pip install helion && pip install triton`" in lacking({"triton", "helion"})
