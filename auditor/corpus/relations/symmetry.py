"""Relations that say the same in both directions, so that neither is the wrong way round."""

import re

from auditor.corpus.relations.relation import Relation

PROPERTIES = {"P26", "P47", "P190", "P197", "P451", "P460", "P461", "P530", "P1327", "P1889", "P2789", "P3373"}
NAMES = re.compile(r"(per:)?(spouses?|siblings?|other_family|compare|conjunction)", re.IGNORECASE)


def is_symmetric(label: str, relation: Relation) -> bool:
    return relation.id in PROPERTIES or bool(NAMES.fullmatch(label))
