import inion
from inion.agent.decide import Interpretation
from inion.agent.draft import from_the_pack
from inion.agent.manual import Manual, load_manual, passages_of
from inion.agent.pack import load_pack

PAGE = "# Title\n\nRun [this](x.md):\n\n```sh\n# one\n\ninion scan\n```\n\n"
PAGE += "## Flags\n\n| Flag | Does |\n|---|---|\n| `-a` | All |\n"


def test_a_page_is_cut_into_paragraphs_with_their_code_and_rows_with_their_headings():
    assert [(each.link, each.text) for each in passages_of("p.md", PAGE)] == [
        ("p.md#title", "Run this:\n    # one\n    \n    inion scan"),
        ("p.md#flags", "Flag: `-a` | Does: All"),
    ]


def test_a_passage_is_quoted_with_its_place():
    answer = inion.ask("How do I get my headset's key onto another laptop?")
    assert "From docs/headset.md, “Keys”" in answer.answer and "inion keys import" in answer.answer
    assert "docs/headset.md#keys" in answer.sources


def test_every_pointer_of_the_pack_leads_to_the_manual():
    pointers = {pointer for entry in load_pack().entries.values() for pointer in entry.manual}
    assert [each for each in pointers if not any(passage.is_among([each]) for passage in load_manual().passages)] == []


def test_every_section_that_has_questions_is_in_the_manual():
    links = {passage.link.rpartition("/")[2] for passage in load_manual().passages}
    assert load_pack().section_questions.keys() - links == set()


def test_a_section_is_found_by_the_words_of_its_questions():
    assert Manual({"p.md": PAGE}, {}).search("which switches exist?", {}, 3) == []
    manual = Manual({"p.md": PAGE}, {"p.md#flags": ["list the flags and switches"]})
    assert manual.search("which switches exist?", {}, 3)[0].link == "p.md#flags"


def test_doubt_near_a_dangerous_subject_offers_no_command():
    entries = load_pack().entries
    chances = dict.fromkeys(entries.values(), 0.0) | {entries["stimuli"]: 0.3, entries["brain-injury"]: 0.1}
    draft = from_the_pack("does he hear tones?", Interpretation((entries["stimuli"],), True, None, True, chances))
    assert (draft.decision, draft.alternative) == ("unsupported", "") and "inion " not in draft.text()
