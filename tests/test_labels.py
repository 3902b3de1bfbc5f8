import pytest

from kernelfeed.display.labels import readable_name


@pytest.mark.parametrize(
    ("name", "readable"),
    [
        ("038_flux_multi_head_rmsnorm_qk", "Flux multi head RMSNorm QK"),
        ("018-fused-rope-with-kv-cache-update", "Fused RoPE with KV cache update"),
        ("moe_fp8_block_scale_e128", "MoE FP8 block scale e128"),
        ("gqa_paged_decode_h32_kv8", "GQA paged decode h32 kv8"),
        ("nvfp4_dual_gemm", "NVFP4 dual GEMM"),
        ("gpumode-amd-fp8-mm", "GPU MODE AMD FP8 MM"),
        ("2d_convolution", "2D convolution"),
        ("3 way split-K", "3 way split-K"),
        ("007", "007"),
        ("__", "__"),
    ],
)
def test_an_operation_is_named_as_the_field_spells_it(name, readable):
    assert readable_name(name) == readable
