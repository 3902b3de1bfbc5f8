import bz2
import gzip
import json
import lzma
import math

import pytest
import yaml
import zstandard

from kernelfeed.files.documents import Document, Fault, read_documents

VALUES = [{"n": n, "name": 'µ "张" \u2028', "list": [{"deep": 1e-05}]} for n in range(3)]
LINES = "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in VALUES)
PRETTY = "\n".join(json.dumps(value, indent=2) for value in VALUES)

SAVED = {
    "lines": LINES.encode(),
    "byte-order mark": LINES.encode("utf-8-sig"),
    "joined files with marks": b"".join(x.encode("utf-8-sig") + b"\n" for x in LINES.split("\n")),
    "UTF-16": LINES.encode("utf-16"),
    "UTF-16 without a mark": LINES.encode("utf-16-be"),
    "CRLF": LINES.replace("\n", "\r\n").encode(),
    "CR": LINES.replace("\n", "\r").encode(),
    "blank lines": ("\n \n" + LINES.replace("\n", "\n\n")).encode(),
    "no last newline": LINES.strip().encode(),
    "array": json.dumps(VALUES).encode(),
    "pretty array": json.dumps(VALUES, indent="\t").encode(),
    "pretty objects": PRETTY.encode(),
    "gzip": gzip.compress(LINES.encode("utf-16")),
    "xz": lzma.compress(LINES.encode()),
    "bzip2": bz2.compress(LINES.encode()),
    "zstd in two frames": b"".join(zstandard.compress(x.encode()) for x in (LINES[:9], LINES[9:])),
    "pzstd": b"\x50\x2a\x4d\x18\0\0\0\0" + zstandard.compress(LINES.encode()),
    "YAML documents": yaml.safe_dump_all(VALUES, explicit_start=True, explicit_end=True).encode(),
    "YAML list": yaml.safe_dump(VALUES, version=(1, 2)).encode(),
}


@pytest.fixture
def read(tmp_path):
    def written_and_read(content, name="file"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(read_documents(path))

    return written_and_read


@pytest.mark.parametrize("way", SAVED)
def test_a_file_gives_the_same_however_it_was_saved(read, way):
    found = read(SAVED[way])
    assert [document.value for document in found] == VALUES
    assert [json.loads(document.text) for document in found] == VALUES


def test_a_download_that_the_browser_unpacked_is_read(read):
    assert [document.value for document in read(LINES, "runs.jsonl.gz")] == VALUES


def test_documents_far_longer_than_one_read_are_whole(read):
    values = [{"n": n, "text": "x" * 300_000, "list": list(range(30_000))} for n in range(4)]
    for text in (json.dumps(values), json.dumps(values, indent=1)):
        assert [document.value for document in read(text)] == values


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (b'{"a": ', "cut off or not JSON"),
        (b'{"a": "b', "cut off or not JSON"),
        (b"[INFO] starting", "not JSON"),
        (b"Traceback:", "not a JSON object"),
        (b'{"a": 1, "a": 2}', "a: this key is repeated"),
        (b'{"a": "caf\xe9"}', "0xe9 is not UTF-8"),
        (b'{"a": ' + b"[" * 100 + b"]" * 100 + b"}", "nested more than 100"),
        (b'{"a": ' + b"[" * 100_000, "nested more than 100"),
        (b'{"a": ' + b"1" * 5000 + b"}", "thousands of digits"),
    ],
    ids=lambda part: str(part)[:20],
)
def test_a_bad_line_costs_that_line(read, bad, cause):
    first, fault, *rest = read(b'{"n": 1}\n' + bad + b'\n{"n": 3}\n{"n": 4}')
    assert [(d.value["n"], d.line) for d in (first, *rest)] == [(1, 1), (3, 3), (4, 4)]
    assert (fault.line, fault.content) == (2, bad)
    assert cause in fault.cause


@pytest.mark.parametrize("text", [PRETTY, json.dumps(VALUES, indent=2)])
def test_a_bad_pretty_object_costs_that_object(read, text):
    found = read(text.replace('"n": 1,', '"n": 1,,'))
    assert [type(each) for each in found] == [Document, Fault, Document]
    assert found[2].value == VALUES[2]


def test_a_bad_first_line_does_not_make_json_lines_yaml(read):
    assert [type(each) for each in read("note: run 3\n" + LINES)] == [Fault] + [Document] * 3


def test_bare_nan_is_read(read):
    assert math.isnan(read('{"error": NaN}\n')[0].value["error"])


@pytest.mark.parametrize("compress", [gzip.compress, zstandard.compress])
def test_a_cut_off_download_gives_what_it_has_and_says_so(read, compress):
    whole = compress("".join(f'{{"n": {n**3}}}\n' for n in range(50_000)).encode())
    *found, last = read(whole[: len(whole) // 2])
    assert len(found) > 10_000
    assert last.fatal
    assert "cut off or damaged" in last.cause


def test_a_cut_off_array_says_so(read):
    assert "never closed" in read(json.dumps(VALUES)[:-1])[-1].cause


def test_what_is_not_a_text_file_is_named(read, tmp_path):
    assert "archive" in read(b"PK\x03\x04....")[0].cause
    assert "not text" in read(b"\x7fELF\x02\x01\x01\x00")[0].cause
    assert "cannot be read" in next(read_documents(tmp_path / "missing")).cause
    assert read(b"") == []


def test_yaml_scalars_follow_version_1_2(read):
    (document,) = read("a: 1e-5\nb: no\nc: 2026-08-01T12:00:00.10Z\nd: '7'\ne: 010\n1: !!str 2")
    expected = {"a": 1e-5, "b": "no", "c": "2026-08-01T12:00:00.10Z", "d": "7", "e": 10, "1": "2"}
    assert document.value == expected


def test_yaml_aliases_and_merges_work(read):
    (document,) = read("a: &x {p: 1, q: 2}\nb: *x\nc: {<<: *x, q: 3}")
    assert document.value == {"a": {"p": 1, "q": 2}, "b": {"p": 1, "q": 2}, "c": {"p": 1, "q": 3}}


LAUGHS = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))
CHAIN = "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200))


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ("a: 1\na: 2\n", "a: this key is repeated"),
        ("a: [1\n", "not YAML"),
        ("a: !!python/object/apply:os.getcwd []\n", "has no meaning"),
        ("a: &a [*a]\n", "has no anchor"),
        ("a0: &a0 x\n" + LAUGHS, "aliases add more"),
        ("a0: &a0 x\n" + CHAIN, "nested more"),
        ("a: " + "[" * 5000 + "\n", "nested more"),
    ],
    ids=lambda part: part[:20],
)
def test_a_bad_yaml_document_costs_that_document(read, bad, cause):
    first, fault, last = read(f"n: 1\n---\n{bad}---\nn: 3\n")
    assert (first.value, last.value, last.line) == ({"n": 1}, {"n": 3}, bad.count("\n") + 4)
    assert cause in fault.cause
