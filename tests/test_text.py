import pytest

from kernelfeed.text import format_measurement, format_time, parse_time, printable


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (25829, "ns", "25.8 µs"),
        (177735, "ns", "177.7 µs"),
        (2319, "ns", "2.32 µs"),
        (1152060, "ns", "1.15 ms"),
        (999_990, "ns", "1.00 ms"),
        (412, "ns", "412 ns"),
        (1.00486e-05, "s", "10.0 µs"),
        (12.5, "tflops", "12.5 tflops"),
    ],
)
def test_measurements_are_written_as_kernel_authors_write_them(value, unit, text):
    assert format_measurement(value, unit) == text


@pytest.mark.parametrize("text", ["2026-04-27T13:11:40.435999", "2026-04-27 15:11:40.4351+02:00"])
def test_a_time_is_utc_and_cut_to_milliseconds(text):
    assert format_time(parse_time(text)) == "2026-04-27T13:11:40.435Z"


def test_text_cannot_drive_a_terminal():
    assert printable("张伟\x1b[2J\x9b\u202e\n") == "张伟�[2J���"
