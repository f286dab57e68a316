import pandas as pd
import pytest
from helpers import write

from auditor.corpus.language import language_of
from auditor.errors import AuditorError
from auditor.relations import Relations, bundled, read_relation_details


@pytest.mark.parametrize(
    ("label", "statement", "source"),
    [
        ("P36", "B is the capital of A.", "bundled"),
        ("P30", "A is on the continent of B.", "bundled"),
        ("per:children", "B is a child of A.", "bundled"),
        ("per:employee_of(e1,e2)", "A works or worked for B.", "bundled"),
        ("per:employee_of(e2,e1)", "B works or worked for A.", "bundled"),
        ("/location/location/contains", "B is located in A.", "bundled"),
        ("Work_For", "A works for B.", "bundled"),
        ("Cause-Effect(e2,e1)", "The B causes the A.", "bundled"),
        ("USED-FOR", "A is used for B.", "bundled"),
        ("CPR:4", "A inhibits or downregulates B.", "bundled"),
        ("children", "B is a child of A.", "guessed"),
        ("cause", "A causes B.", "guessed"),
        ("treat", "A treats B.", "guessed"),
        ("has_symptoms", "B is a symptom of A.", "guessed"),
        ("advisor_to(e2,e1)", "B is an advisor to A.", "guessed"),
        ("http://dbpedia.org/ontology/birthPlace", "A was born in B.", "guessed"),
        ("homeStadium", "B is the home stadium of A.", "guessed"),
        ("schools_attended", "A attended the school B.", "guessed"),
        ("妻子", "B is the 妻子 of A.", "guessed"),
        ("P9999999", "A has the relation P9999999 to B.", "none"),
        ("17", "A has the relation 17 to B.", "none"),
    ],
)
def test_any_datasets_labels_become_statements(label, statement, source):
    relation = Relations("P0")[label]
    assert (relation.statement("A", "B"), relation.source) == (statement, source)
    assert relation.direction_is_guessed == (source != "bundled")


def test_all_bundled_wording_names_both_entities():
    wordings = [*bundled.label_sets().values(), *(each.wording for each in bundled.properties().values())]
    assert all(wording.count("{head}") == wording.count("{tail}") == 1 for wording in wordings)


def test_the_users_wording_outranks_the_readers_choice_and_a_name_is_guessed_from():
    known = {"cause": {"wording": "{head} leads to {tail}"}, "7": {"name": "treat"}}
    relations = Relations("none", known, dict.fromkeys(known, "{tail} treats {head}"))
    assert relations["cause"].statement("A", "B") == "A leads to B." and not relations["cause"].direction_is_guessed
    assert relations["7"].statement("A", "B") == "B treats A." and relations["7"].direction_is_guessed


def test_a_mistyped_id_is_refused_with_the_nearest_label():
    table = pd.DataFrame({"ID": ["Born_In", "works_fr"], "name": ["born", "works"]})
    assert read_relation_details(table[:1], ["born_in"]) == {"born_in": {"name": "born"}}
    with pytest.raises(AuditorError, match="'works_fr' is not a label.*Did you mean 'works_for'"):
        read_relation_details(table, ["born_in", "works_for"])
    with pytest.raises(AuditorError, match="row 2: the wording needs both"):
        read_relation_details(write("own.csv", "id,wording\nborn_in,{head} was born\n"), ["born_in"])


@pytest.mark.parametrize(
    ("texts", "language"),
    [
        (["Ann saw Rome 1", "Veltrazine inhibits KRX4 in vitro", "Town1. County1. Land1."], "en"),
        (["", ""], "en"),
        (["Ulm ist eine Stadt in Deutschland.", "Curie was born in Warsaw."], "de"),
        (["서울은 대한민국의 수도이다."], "ko"),
        (["Paris est la capitale de la France.", *(f"He was born in Warsaw in 190{n}." for n in range(9))], "en"),
    ],
)
def test_the_language_is_recognised(texts, language):
    assert language_of(texts) == language
