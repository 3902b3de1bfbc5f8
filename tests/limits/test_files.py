import asyncio
import json
import os
import random
import threading
import zlib

import pytest
import zstandard

from kernelfeed.files import parsed
from kernelfeed.files.documents import Document, Fault, read_documents
from kernelfeed.sources import files, http, shapes
from kernelfeed.sources.imports import reader
from tests.limits.trials import heavy, holding_less_than
from tests.support import sol
from tests.support.imports import DEFINITION, SOLUTION, imported, manifests, save, trace
from tests.support.leaderboard import Reply, save_responses

MIB = 1 << 20
RUN = "".join(json.dumps(each) + "\n" for each in manifests(100)).encode()


@pytest.fixture
def read(tmp_path):
    def written_and_read(content):
        (tmp_path / "file").write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(read_documents(tmp_path / "file"))

    return written_and_read


def kinds(found):
    return [type(each) for each in found]


async def test_the_size_of_a_file(tmp_path, leaderboard):
    """The files are sparse, and only their starts are read."""
    (file := tmp_path / "file").write_bytes(RUN * 100)
    os.truncate(file, parsed.MAX_FILE_BYTES)
    assert isinstance(next(read_documents(file)), Document)
    os.truncate(file, parsed.MAX_FILE_BYTES * 10)
    assert [fault.cause for fault in read_documents(file)] == ["it is larger than 64 GiB"]
    file.unlink()
    leaderboard.override("", Reply(RUN, headers={"Content-Length": parsed.MAX_FILE_BYTES * 10}))
    (fault,) = (await imported(leaderboard.url, dry_run=True))["faults"]
    assert "larger than 64 GiB" in fault


def test_expansion_is_free_at_first_and_a_bomb_is_refused(read):
    blank = b" " * (parsed.FREE_EXPANSION_BYTES - len(RUN))
    assert kinds(read(zstandard.compress(RUN + blank))) == [Document] * 6
    terabyte = zstandard.compress(RUN) + zstandard.compress(blank) * 16_000
    *kept, fault = read(terabyte)
    assert (kinds(kept), fault.cause) == ([Document] * 6, "it expands more than 500-fold")


@heavy
def test_a_large_file_may_expand_nearly_as_far_as_the_limit(read):
    noise = random.Random(1).randbytes
    lines = (b'{"a": "%s"}%s\n' % (noise(2200).hex().encode(), b" " * MIB) for _ in range(200))
    packed = b"".join(map(zstandard.compress, lines))
    assert 0.8 * parsed.MAX_EXPANSION < 200 * MIB / len(packed) < parsed.MAX_EXPANSION
    assert kinds(read(packed)) == [Document] * 200


def test_the_length_of_a_json_document(read):
    def line(length):
        return '{"a": "' + "x" * (length - 9) + '"}\n'

    most = parsed.MAX_JSON_DOCUMENT
    found = read(line(most) + line(most + 1) + line(most + MIB) + line(9))
    assert kinds(found) == [Document, Fault, Fault, Document]
    assert {found[1].cause, found[2].cause} == {f"it is longer than {most:,} characters"}


@pytest.mark.slow
@pytest.mark.parametrize("gap", ["", "\n "], ids=["one line", "pretty-printed"])
def test_the_values_of_a_json_document(read, gap):
    def document(values):
        return '{"a": [' + gap + f"0,{gap}" * (values - 2) + '",[{"]}\n'

    most = parsed.MAX_JSON_VALUES
    found = read(document(most) + document(most + 1) + document(2))
    assert kinds(found) == [Document, Fault, Document]
    assert found[1].cause == f"it holds more than {most:,} values"


@pytest.mark.slow
def test_a_document_of_empty_objects_is_never_built(tmp_path):
    third = parsed.MAX_JSON_DOCUMENT // 3 - 10
    (tmp_path / "file").write_text('{"a": [' + "{}," * third + '0]}\n{"n": 2}')
    with holding_less_than(128 * MIB):
        assert kinds(read_documents(tmp_path / "file")) == [Fault, Document]


@pytest.mark.slow
def test_the_values_of_a_yaml_document(read):
    def document(values):
        return f"---\na: [{'0,' * (values - 3)}]\n"

    most = parsed.MAX_YAML_VALUES
    found = read(document(most) + document(most + 1) + document(3))
    assert kinds(found) == [Document, Fault, Document]
    assert found[1].cause == f"it holds more than {most:,} keys and values"


@pytest.mark.slow
def test_the_values_of_a_response():
    def response(values):
        return b"[" + b"0," * (values - 1) + b"0]"

    assert len(shapes.json_in(response(shapes.MAX_VALUES))) == shapes.MAX_VALUES
    with pytest.raises(shapes.MisshapenError, match="more than 4,000,000 values"):
        shapes.json_in(response(shapes.MAX_VALUES + 1))


@heavy
def test_a_line_of_a_gigabyte_is_never_held(tmp_path):
    with (tmp_path / "file").open("wb") as file:
        file.writelines([b'{"a": "', *[b"x" * MIB] * 1024, b'"}\n{"n": 2}'])
    with holding_less_than(4 * parsed.MAX_JSON_DOCUMENT):
        assert kinds(read_documents(tmp_path / "file")) == [Fault, Document]
    (tmp_path / "file").unlink()


@pytest.mark.slow
def test_the_length_of_a_yaml_document(read):
    def document(length):
        return "---\na: " + "x" * (length - 8) + "\n"

    most = parsed.MAX_YAML_DOCUMENT
    assert kinds(read(document(most))) == [Document]
    for length in (most + 1, 4 * most):
        first, fault = read(document(10) + document(length) + document(10))
        assert first.value == {"a": "xx"}
        assert fault.cause == f"a YAML document is longer than {most:,} characters"


@pytest.mark.parametrize("form", ['{"a": %s}\n', "---\na: %s\n"], ids=["JSON", "YAML"])
def test_nesting_in_a_file(read, form):
    depths = (parsed.MAX_DEPTH, parsed.MAX_DEPTH + 1, 1_000_000, 2)
    found = read("".join(form % ("[" * (n - 1) + "]" * (n - 1)) for n in depths))
    assert kinds(found) == [Document, Fault, Fault, Document]
    assert {found[1].cause, found[2].cause} == {parsed.TOO_DEEP}


def test_what_aliases_add(read):
    def document(aliases):
        return f"---\na: &a {'x' * (parsed.MAX_ALIASED // 1024 - 1)}\nb: [{'*a,' * aliases}]\n"

    under, over, after = read(document(1024) + document(1_000_000) + document(1))
    assert (len(under.value["b"]), len(after.value["b"])) == (1024, 1)
    assert "aliases add more than" in over.cause


def test_bad_lines_in_a_row(read):
    most = parsed.MAX_FAULTS_IN_A_ROW
    *found, last = read('{"n": 1}\n' + "bad\n" * most + '{"n": 2}\n' + "bad\n" * (1000 * most))
    assert kinds(found) == ([Document] + [Fault] * most) * 2
    assert last.cause == f"reading stopped, after {most:,} faults in a row"


async def test_unknown_documents_at_the_start_of_a_file(tmp_path):
    async def after(count):
        file = save(tmp_path / "file", *[{"n": 1}] * count, *manifests(100))
        return await imported(file, dry_run=True)

    assert (await after(reader.MAX_DOUBTS))["new"] == 1
    (fault,) = (await after(100 * reader.MAX_DOUBTS))["faults"]
    assert "it does not hold a trace" in fault


async def test_the_source_files_of_an_imported_solution(tmp_path):
    """One small file may be named many times, or be compressed."""

    async def faults_with(*names):
        sources = [*SOLUTION["sources"], *({"path": name} for name in names)]
        file = save(tmp_path / "all.jsonl", DEFINITION, SOLUTION | {"sources": sources}, trace())
        return (await imported(file, dry_run=True))["faults"]

    piece = b"#" * (parsed.MAX_JSON_DOCUMENT // 4)
    (tmp_path / "a.py").write_bytes(piece)
    (tmp_path / "b.py").write_bytes(zlib.compress(piece, wbits=31) * 5)
    assert await faults_with(*("./" * n + "a.py" for n in range(4))) == []
    for names in (["a.py"] * 10_000, ["b.py"]):
        (fault,) = await faults_with(*names)
        assert f"source files hold more than {parsed.MAX_JSON_DOCUMENT:,} characters" in fault


async def test_silence_from_a_url(leaderboard, monkeypatch):
    leaderboard.override("", Reply(RUN, after=(release := threading.Event())))
    asyncio.get_running_loop().call_later(0.2, release.set)
    assert (await imported(leaderboard.url, dry_run=True))["new"] == 1
    release.clear()
    monkeypatch.setattr(http, "SILENCE", 0.1)
    (fault,) = (await imported(leaderboard.url, dry_run=True))["faults"]
    release.set()
    assert "nothing arrived for 0.1 s" in fault


@heavy
async def test_the_size_of_a_saved_response(tmp_path):
    rows = {1: [sol.row(1, 0.1)], 2: [sol.row(2, 0.1)]}
    folder = save_responses(tmp_path / "saved", {n: sol.kernel(n) for n in rows}, rows)
    for kernel, mebibytes in ((1, files.MAX_FILE_BYTES // MIB - 1), (2, 1024)):
        with (folder / f"submissions/{kernel}.json").open("ab") as file:
            file.writelines([b" " * MIB] * mebibytes)
    account = await imported(folder, dry_run=True)
    for file in folder.glob("submissions/*"):
        file.unlink()
    assert account["new"] == 1
    assert "2.json: it is larger than 268,435,456 bytes" in account["faults"][0]
