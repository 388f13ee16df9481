import json

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.slim.samples import KINDS, LOG, MARK, count, shorten, slim

quick = settings(max_examples=120, deadline=None, derandomize=True, phases=[Phase.generate])
both = pytest.mark.parametrize("cut", [shorten, slim])
every_kind = pytest.mark.parametrize("text", KINDS.values(), ids=KINDS)

PIECES = [*"\n\r\t \0\ud800İ,;|\"'{}[]()1./中", "ERROR: ", "<div>", "\x1b[0m", "<|endoftext|>"]
noise = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | noise | noise.map(lambda text: text * 80),
    lambda inner: (
        st.lists(inner, max_size=5)
        | inner.map(lambda item: [item] * (30 if len(repr(item)) < 2_000 else 2))
        | st.dictionaries(st.sampled_from(["id", "name", "a.b", "a", "…", "(key)", ""]), inner)
    ),
    max_leaves=12,
)


@both
@every_kind
def test_what_fits_is_unchanged(cut, text):
    assert cut(text, count(text)) == text


@both
@every_kind
def test_a_cut_is_marked_and_fills_the_limit(cut, text):
    result = cut(text, 500)
    assert 400 <= count(result) <= 500
    assert result.replace('\\"', '"').count(MARK) == 1


@quick
@given(st.sampled_from(sorted(KINDS)), st.integers(0, 3_000), noise, st.integers(1, 900), noise)
def test_damaged_results_fit_and_repeat(kind, at, damage, limit, focus):
    text = KINDS[kind][:at] + damage * 9 + KINDS[kind][at:5_000]
    result = slim(text, limit, asked=focus)
    assert count(result) <= limit
    assert result == slim(text, limit, asked=focus)


@quick
@given(st.lists(values, min_size=1, max_size=4), st.integers(150, 600))
def test_json_stays_json(data, limit):
    result = slim(json.dumps(data, indent=1), limit)
    assert count(result) <= limit
    assert isinstance(json.loads(result.encode()), dict | list)


@pytest.mark.parametrize("piece", [*"1/.\"' \n[(", '{"a":', "<div>", "<p><b>", "error ", "a,b\n"])
def test_a_megabyte_of_one_thing(piece):
    text = piece * (1_000_000 // len(piece))
    assert MARK in slim(text, 300, lambda text: len(text) // 3, asked=text)


def test_deep_nesting_is_shortened_unparsed():
    text = "[" * 10_000 + "]" * 10_000
    assert slim(text, 300) == shorten(text, 300)


def test_shorten_keeps_both_ends_and_the_error_between():
    result = shorten(f"{LOG}ERROR disk full\n{LOG}done", 300).split("\n")
    assert (result[0], result[-1]) == (LOG.partition("\n")[0], "done")
    assert "ERROR disk full" in result
    kept = sum(not line.startswith("[…") for line in result)
    assert f"[… {1802 - kept:,} of 1,802 lines cut; {MARK}]" in result


def test_shorten_finds_the_error_in_one_huge_line():
    text = "ok " * 50_000 + "ORA-00942: table or view does not exist " + "ok " * 50_000
    assert "ORA-00942: table or view does not exist" in shorten(text, 300)


def test_a_huge_line_beside_a_short_one_is_not_dropped_whole():
    text = "// exported today\n" + json.dumps([{"id": n} for n in range(900)])
    assert slim(text, 300) == shorten(text, 300)


def test_errors_are_found_in_every_part_of_megabytes():
    errors = [f"ERROR the {name} is full" for name in ("disk", "queue", "pool", "log", "heap")]
    filler = "".join(f"\x1b[32mrow {n} copied\x1b[0m\n" for n in range(40_000))
    text = "".join(f"{filler.replace('row', f'row {n}')}{e}\n" for n, e in enumerate(errors))
    assert set(errors) <= set(shorten(text + filler, 400).split("\n"))
