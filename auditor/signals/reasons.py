"""Why an example is a suspect, in plain words."""

from typing import Any

from auditor.corpus.relations import Relations
from auditor.signals.taught import REVERSED

NOTABLE = 0.2


def reason(example: Any, relations: Relations) -> str:
    """`example` has the columns of the examples, the predictions and the signals."""

    def title(label: str) -> str:
        return relations.title(label.removesuffix(REVERSED)) + (
            " from tail to head" if label.endswith(REVERSED) else ""
        )

    asked = getattr(example, "was_asked", False)
    disagrees = example.prediction != example.label
    if example.label == relations.negative:
        found = [
            (example.wikidata, f"Wikidata now states {title(example.now_stated)}"),
            (example.inverse, f"the reverse pair is labelled {title(example.inverse_from)}"),
            (example.chain, f"a third entity links the two, through {example.chain_from}"),
            (example.elsewhere, f"the same pair is labelled {title(example.elsewhere_from)} elsewhere"),
            (example.entailment * asked, f"the sentence seems to state {title(example.suggestion)}"),
            (example.words + NOTABLE, "pairs of these types and wording usually have a relation"),
        ]
    else:
        found = [
            (example.entailment * asked, f"the sentence does not seem to state {title(example.label)}"),
            (example.label_entailment, "sentences with this label seldom seem to state it"),
            (
                example.types,
                f"the types ({example.head_type or 'none'}, {example.tail_type or 'none'}) are unusual for it",
            ),
            (example.wikidata, "Wikidata does not state it now"),
        ]
    if disagrees:
        found.append((max(example.model, 0.5), f"the model predicts {title(example.prediction)}"))
    elif example.score > 0.3 and example.label == relations.negative and example.suggestion:
        found.append((NOTABLE, f"the model's second choice is {title(example.relation_1)}"))
    strongest = [text for weight, text in sorted(found, reverse=True) if weight >= NOTABLE][:3]
    text = "; ".join(strongest) or "no signal stands out"
    return text[0].upper() + text[1:] + "."
