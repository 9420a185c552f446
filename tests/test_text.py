import pytest
import sentencex
from hypothesis import given
from hypothesis import strategies as st

from lm_eval_longguide.core.text import count_pieces, length, sentences, shorten, unit_of, words
from lm_eval_longguide.core.window import largest


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("Amy left , didn't she ?", 4),
        ("A 54-year-old paid £1,000.50 at 10:30.", 6),
        ("Příliš žluťoučký\xa0kůň", 3),
        ("बिल्ली बाहर देख रही है", 5),
        ("猫がいる。", 4),
        ("... !", 0),
    ],
)
def test_words(text, count):
    assert len(words(text)) == count


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("Mr. Smith left at 3.30 today. He came back!", 2),
        ("First point .\nSecond point\n\n- Third", 3),
        ("猫がいる。犬もいる？", 2),
        ("\n...\n", 0),
    ],
)
def test_sentences(text, count):
    assert len(sentences(text)) == count


def test_unspaced_scripts_are_counted_in_characters():
    assert unit_of(["コーヒーを 飲む", "TEDで話す"]) == "characters"
    assert unit_of(["Tokyo is written 東京 in Japanese."]) == "words"
    assert length("コーヒーを 飲む。", "characters") == 7


@given(st.text(), st.integers(1, 20))
def test_shortening_keeps_one_end_whole(text, pieces):
    start, end = shorten(text, pieces), shorten(text, pieces, "end")
    if count_pieces(text) <= pieces:
        assert start == end == text
    else:
        assert text.startswith(start.removesuffix(" [...]"))
        assert text.endswith(end.removeprefix("[...] "))
        assert count_pieces(end) == pieces + 1


@given(st.integers(0, 9), st.integers(0, 30), st.integers(-1, 45))
def test_largest_finds_the_largest_size_that_fits(low, span, limit):
    expected = min(limit, low + span) if limit >= low else None
    assert largest(low, low + span, lambda size: size <= limit) == expected


def test_a_long_line_is_segmented_in_bounded_stretches_and_no_sentence_is_cut(monkeypatch):
    sizes, segment = [], sentencex.segment
    monkeypatch.setattr(
        sentencex,
        "segment",
        lambda language, text: sizes.append(len(text)) or segment(language, text),
    )
    written = [f"Mr. Lee saw {'many ' * (n * n % 3500)}pumps." for n in range(60)]
    assert sentences(" ".join(written)) == written
    assert max(sizes) <= 10_000
