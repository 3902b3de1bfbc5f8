from tests.support.commands import kernelfeed


async def test_doctor_describes_a_machine_that_works(cpu_harness):
    report = (await kernelfeed("doctor", "--device", "cpu", "--json")).json()
    states = {finding["subject"]: finding["state"] for finding in report["findings"]}
    assert (report["ready"], report["hardware"]) == (True, cpu_harness.hardware)
    assert list(states) == [
        "sandbox",
        "device",
        "timer",
        "pytorch",
        "triton",
        "cuda c++",
        "languages",
    ]
    assert (states["device"], states["timer"]) == ("limited", "ok")


async def test_doctor_names_every_fault_at_once_with_its_remedy(cpu_harness, tmp_path):
    env = {"KERNELFEED_BWRAP": str(tmp_path / "absent"), "KERNELFEED_DEVICE": "cuda:99"}
    done = await kernelfeed("doctor", env=env, expect=1)
    assert done.out.count("broken") == 2
    for words in ("which is not a program", "--sandbox none", "no device cuda:99", "DEVICE=cpu"):
        assert words in done.out


async def test_a_misspelt_device_is_wrong_usage():
    assert "not 'gpu'" in (await kernelfeed("doctor", "--device", "gpu", expect=2)).err
