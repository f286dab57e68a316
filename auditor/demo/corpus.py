"""A small synthetic corpus about real entities, in the Wikidata corpus's format, with planted noise."""

import random
from collections.abc import Collection
from itertools import combinations
from typing import Any

COUNTRIES = {
    "France": "Q142",
    "Germany": "Q183",
    "Italy": "Q38",
    "Spain": "Q29",
    "Poland": "Q36",
    "Austria": "Q40",
    "Switzerland": "Q39",
    "Belgium": "Q31",
    "Portugal": "Q45",
    "Netherlands": "Q55",
    "Denmark": "Q35",
    "Hungary": "Q28",
}
CITIES = {  # the first of each country is its capital
    "Paris": ("Q90", "France"),
    "Lyon": ("Q456", "France"),
    "Marseille": ("Q23482", "France"),
    "Berlin": ("Q64", "Germany"),
    "Bonn": ("Q586", "Germany"),
    "Ulm": ("Q3012", "Germany"),
    "Hamburg": ("Q1055", "Germany"),
    "Rome": ("Q220", "Italy"),
    "Pisa": ("Q13375", "Italy"),
    "Florence": ("Q2044", "Italy"),
    "Venice": ("Q641", "Italy"),
    "Madrid": ("Q2807", "Spain"),
    "Barcelona": ("Q1492", "Spain"),
    "Seville": ("Q8717", "Spain"),
    "Warsaw": ("Q270", "Poland"),
    "Kraków": ("Q31487", "Poland"),
    "Vienna": ("Q1741", "Austria"),
    "Salzburg": ("Q34713", "Austria"),
    "Bern": ("Q70", "Switzerland"),
    "Basel": ("Q78", "Switzerland"),
    "Geneva": ("Q71", "Switzerland"),
    "Brussels": ("Q239", "Belgium"),
    "Lisbon": ("Q597", "Portugal"),
    "Porto": ("Q36433", "Portugal"),
    "Amsterdam": ("Q727", "Netherlands"),
    "Copenhagen": ("Q1748", "Denmark"),
    "Budapest": ("Q1781", "Hungary"),
}
BIRTHS = {
    "Albert Einstein": ("Q937", "Ulm"),
    "Marie Curie": ("Q7186", "Warsaw"),
    "Ludwig van Beethoven": ("Q255", "Bonn"),
    "Wolfgang Amadeus Mozart": ("Q254", "Salzburg"),
    "Galileo Galilei": ("Q307", "Pisa"),
    "Leonhard Euler": ("Q7604", "Basel"),
    "Antonio Vivaldi": ("Q1340", "Venice"),
    "Johannes Brahms": ("Q7294", "Hamburg"),
    "Niels Bohr": ("Q7085", "Copenhagen"),
    "Enrico Fermi": ("Q8753", "Rome"),
    "Claude Monet": ("Q296", "Paris"),
    "Dante Alighieri": ("Q1067", "Florence"),
    "Diego Velázquez": ("Q297", "Seville"),
    "Franz Schubert": ("Q7312", "Vienna"),
    "John von Neumann": ("Q17455", "Budapest"),
}
BORDERS = {
    "France": ["Germany", "Italy", "Spain", "Switzerland", "Belgium"],
    "Germany": ["Poland", "Austria", "Switzerland", "Belgium", "Netherlands", "Denmark"],
    "Austria": ["Italy", "Switzerland", "Hungary"],
    "Italy": ["Switzerland"],
    "Spain": ["Portugal"],
    "Belgium": ["Netherlands"],
}
NEGATIVE = "P0"
# For each relation: sentences that state it, and ones that only name both entities, as distant supervision finds.
SENTENCES = {
    "P17": (
        [
            "H is a city in T",
            "The fair is held in H , T",
            "H lies in the heart of T",
            "The firm opened an office in H , T",
            "Like other cities of T , H grew quickly",
        ],
        ["Flights to T were cancelled , and the concert in H was moved", "The quiz had one question on H and two on T"],
    ),
    "P19": (
        [
            "H was born in T",
            "Born in T , H showed talent early",
            "H , a native of T , is still widely admired",
            "T is the birthplace of H",
        ],
        ["A lecture on H was given in T", "A bookshop in T sold out of a book about H"],
    ),
    "P47": (
        [
            "H shares a border with T",
            "The border between H and T was reopened",
            "H is bordered by T",
            "Trains cross from H into neighbouring T",
        ],
        ["H beat T in the final", "Prices rose faster in H than in T"],
    ),
    "P36": (
        ["T is the capital of H", "The government of H sits in its capital , T", "H has T as its capital"],
        ["Wine from H was served at a dinner far from T"],
    ),
}
ENDINGS = ["", ", according to the guide", ", as the report notes", ", the article says", ", as every pupil learns"]
UNRELATED = [", and a visitor from X took notes", ", though few in X noticed", ", a teacher in X told her class"]
MISSING_SHARE, UNSUPPORTED_SHARE, SPOILT_SHARE = 0.2, 0.14, 0.95


def demo_corpus(
    sentences: int = 420, seed: int = 0, spoilt: Collection[str] = ()
) -> tuple[list[dict[str, Any]], dict[str, Any], dict[str, str]]:
    """The corpus, its `entities_context.json`, and each example's true relation. `spoilt` ones are seldom stated."""
    chance = random.Random(seed)
    ids = COUNTRIES | {name: id for table in (CITIES, BIRTHS) for name, (id, _) in table.items()}
    capitals = {country: city for city, (_, country) in reversed(CITIES.items())}
    facts = {
        "P17": [(city, country) for city, (_, country) in CITIES.items()],
        "P19": [(person, city) for person, (_, city) in BIRTHS.items()],
        "P47": [(country, other) for country, others in BORDERS.items() for other in others],
        "P36": list(capitals.items()),
    }
    corpus = []
    truth: dict[str, str] = {}
    for number in range(sentences):
        relation = chance.choices(list(facts), [4, 2, 3, 1])[0]
        names = dict(zip("HT", chance.choice(facts[relation]), strict=True))
        stated = chance.random() > (SPOILT_SHARE if relation in spoilt else UNSUPPORTED_SHARE)
        template = chance.choice(SENTENCES[relation][not stated]) + " " + chance.choice(ENDINGS + UNRELATED) + " ."
        names["X"] = chance.choice([city for city in CITIES if city not in names.values()])
        tokens: list[str] = []
        places = {}
        for word in template.split():
            words = names.get(word, word).split()
            if word in names:
                places[word] = list(range(len(tokens), len(tokens) + len(words)))
            tokens += words
        label = NEGATIVE if stated and chance.random() < MISSING_SHARE else relation
        edges = [{"kbID": label, "left": places["H"], "right": places["T"]}]
        edges += [
            {"kbID": NEGATIVE, "left": places[first], "right": places[second]}
            for first, second in combinations(places, 2)
            if second == "X"
        ]
        truth |= {f"s{number}e{edge}": relation if stated and not edge else NEGATIVE for edge in range(len(edges))}
        vertices = [
            {"kbID": ids[names[slot]], "lexicalInput": names[slot], "tokenpositions": at, "type": "LEXICAL"}
            for slot, at in places.items()
        ]
        corpus.append({"tokens": tokens, "vertexSet": vertices, "edgeSet": edges})
    classes = ((COUNTRIES, "Q6256", "country"), (CITIES, "Q515", "city"), (BIRTHS, "Q5", "human"))
    context = {
        ids[name]: {"label": name, "instances": [{"kbID": id, "label": label}]}
        for table, id, label in classes
        for name in table
    }
    return corpus, context, truth
