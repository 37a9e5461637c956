"""The language and the tracer's command line: the cases in transcripts/, and the manual's."""

import pytest

from transcript import Transcript, read_cases, read_examples, replay

PAGES = ("docs/language.md", "docs/builtins.md", "docs/tracer.md")


@pytest.mark.parametrize("case", read_cases(), ids=lambda case: case.name)
def test_case(guest, case):
    replay(guest, case)


@pytest.mark.parametrize("example", [example for page in PAGES for example in read_examples(page)],
                         ids=lambda example: example.name)
def test_example(guest, example):
    replay(guest, example)


@pytest.mark.parametrize("page", PAGES)
def test_a_page_has_examples(page):
    assert read_examples(page)


@pytest.mark.parametrize("text", [
    "$ echo a\nb\n", "$ echo a\n", "$ false\n", "$ true\n[1]\n", "$ echo a >&2\n",
    "$ seq 3\n1…3\n", "$ seq 3\n…\n2\n", "$ echo a; echo; echo b\na\nb\n", "$ exit\n"])
def test_a_wrong_transcript_fails(host, text):
    with pytest.raises(AssertionError):
        replay(host, Transcript("wrong", text))
